"""Each finding on a program that has its fault, and silence on the correct twins."""

import csv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import built, execute

SCENARIOS = ["captures", "streams", "dependent_launches", "renewals", "refused"]
NOT_CAPTURED = 3


def found(report):
    return sorted([f["call"], f["id"], str(f["count"]), f["level"]] for f in report["findings"])


@pytest.mark.parametrize("flags", [[], ["--timing", "none"], ["--stacks"]])
def test_each_fault_is_found_and_no_twin(record, flags):
    with (Path(__file__).parent / "cases/findings.tsv").open(encoding="utf-8") as table:
        _, *rows = csv.reader(table, delimiter="\t")
    trace = record([built("gpu/findings"), *SCENARIOS], *flags)
    calls = [
        word
        for call in trace.report["calls"]
        for word in ["--call", call["name"]]
        if call["found_by"] == "nvtx"
    ]
    assert found(trace.show(*calls)) == sorted(rows)


def test_a_kernel_loses_its_wait_in_ptx_for_an_older_gpu(record):
    calls = [call for call, *_ in found(record("findings-from-ptx/dependent_launches").report)]
    assert calls == ["hasty", "hasty edge", "patient"]


def test_the_capture_verdict_agrees_with_a_real_capture(record):
    program = built("gpu/capturable")
    calls = record([program]).show("--call", "try *", "--only", "try *")["calls"]
    said = {call["name"].removeprefix("try "): not call["capture_blockers"] for call in calls}
    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(lambda name: execute([program, name]).status, said))
    assert set(statuses) == {0, NOT_CAPTURED}
    assert said == {name: status == 0 for name, status in zip(said, statuses, strict=True)}
    assert len(said) == 18
    assert [said["segmented_sort_500"], said["segmented_sort_501"]] == [True, False]
