"""Records gate/table.tsv's planted regressions and harmless changes anew, and judges each."""

import shutil
from pathlib import Path

import pytest
from gate.record import record_all, rows
from harness import execute, launchtrace_path


# It builds on every core.
@pytest.mark.alone
def test_every_change_gets_its_verdict_at_the_default_settings(request, tmp_path):
    traces = tmp_path / "gate"
    record_all(launchtrace_path().resolve(), traces)
    if keep := request.config.getoption("keep"):
        shutil.copytree(traces, Path(keep, "gate"), dirs_exist_ok=True)
    wrong = []
    for row in rows():
        snapshot, trace = tmp_path / f"{row.against}.snap", traces / f"{row.change}.ltrace"
        update = ["--update"] if row.change == row.against else []
        outcome = execute([launchtrace_path(), "check", "--snapshot", snapshot, *update, trace])
        is_harmless = row.verdict == "pass"
        is_told = is_harmless or row.says in outcome.stdout
        if outcome.status != (0 if is_harmless else 1) or not is_told:
            wrong.append(f"{row.change}: {outcome.describe(1500)}")
    assert not wrong, "\n".join(wrong)
