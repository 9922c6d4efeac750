"""The report that a page carries."""

import json
import re
import subprocess

from cli import ROOT, TRACES, launchtrace, show

TYPES = ROOT / "cli/crates/report/src/export/html/page/report"
PAIR = [TRACES / "sorts.ltrace", TRACES / "sorts-newcub.ltrace"]


def report_of(page):
    return json.loads(re.search(r'id="report">(.*?)</script>', page.read_text())[1])


def test_it_has_the_types_that_the_script_declares(export, synthetic, tmp_path):
    lines = [f"import type {{ Report }} from {json.dumps(str(TYPES))};"]
    lines.append("declare function check<Given extends Report>(report: Given): void;")
    for traces in [
        PAIR,
        [TRACES / "seg-lrb-stacks.ltrace", TRACES / "endings-by_device_fault.ltrace"],
        [synthetic / "phased.ltrace", synthetic / "phased-slower.ltrace"],
    ]:
        lines.append(f"check({json.dumps(report_of(export('html', *traces)))});")
    (tmp_path / "check.ts").write_text("\n".join(lines))
    subprocess.run(["tsc", "--noEmit", "--strict", "check.ts"], cwd=tmp_path, check=True)


def test_its_figures_are_those_of_compare(export):
    page = report_of(export("html", *PAIR))
    report = json.loads(launchtrace("compare", *PAIR, "--json").stdout)
    assert page["warnings"] == report["warnings"]
    for ours, theirs in zip(page["calls"], report["calls"], strict=True):
        for call, other in zip(ours["sides"], theirs["sides"], strict=True):
            # The page has a call's usage in words.
            shared = call.keys() & other.keys() if call or other else set()
            assert call is other or {"span_ns", "idle_ns", "count"} <= shared
            assert all(call[key] == other[key] for key in shared)
        for diff, other in zip(ours["diffs"], theirs["diffs"], strict=True):
            assert {**diff, "blocks": None}.items() >= {**other, "blocks": None}.items()


def test_it_holds_no_path_that_the_page_does_not_show(export):
    trace = TRACES / "seg-lrb-stacks.ltrace"
    report, page = show(trace), export("html", trace).read_text()
    source = next(call["source"] for call in report["calls"] if call["source"])
    for path in [report["processes"][0]["executable"], source["file"]]:
        assert "/" in path
        assert path not in page
