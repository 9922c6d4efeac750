"""The page tells all that the terminal does, at once or after one click."""

import re

import pytest
from browser import CALLS, texts

from cli import TRACES, launchtrace

SHOWN = [
    *sorted(TRACES.glob("*.ltrace")),
    *sorted(TRACES.glob("whole/*.ltrace")),
    *sorted(TRACES.glob("calls/unmarked-*.ltrace")),
    TRACES / "calls/models-decode-stacks.ltrace",
    TRACES / "gate/failed-capture.ltrace",
]
CHANGES = sorted(path.stem for path in TRACES.glob("gate/*.ltrace"))
# These are about the terminal's own layout, or are figures that the page has in another form.
OWN = re.compile(
    r"^(#|\||hint:|…|×|span |host |variant ×|steps? \d[^ ]*(, \d+)*:|The \d+ largest|--merge )"
    r"|has an example|differ only in a number|^kernels busy|^[\w.]+ · "
)


def plain(markdown):
    return re.sub(
        r"\\(.)", r"\1", re.sub(r"`launchtrace show \S+", "`launchtrace show TRACE", markdown)
    )


def paragraphs(*command):
    lines = launchtrace(*command, "--format", "markdown").stdout.splitlines()
    return [plain(line) for line in lines if line]


def within_one_click(page):
    """The text of the first screen with all that unfolds there, and of each listed row's call."""
    opened = page.locator(CALLS).evaluate_all(
        "rows => rows.map(row => (row.click(), document.querySelector('.detail').textContent))"
    )
    for box in page.get_by_label("calls without kernels").all():
        box.check()
    return "\n".join([*texts(page, "body > :is(header, section)"), *opened])


@pytest.mark.parametrize("trace", SHOWN, ids=lambda path: path.stem)
def test_every_finding_note_and_remark_of_show(visit, trace):
    told = within_one_click(visit(trace))
    said = [line for line in paragraphs("show", trace) if not OWN.search(line)]
    said = [re.sub(r"^(error|warning|note|not complete): ", "", line) for line in said]
    # A call without kernels gets one line in the terminal, which starts with its name.
    missing = [line for line in said if line not in told and line.split(": ", 1)[-1] not in told]
    assert missing == []


@pytest.mark.parametrize("trace", SHOWN, ids=lambda path: path.stem)
def test_every_host_wait(visit, trace):
    page = visit(trace)
    rows = [line for line in paragraphs("show", trace, "--waits", "--all") if line.startswith("|")]
    cells = [cell.strip() for row in rows[2:] for cell in row[1:-1].split("|")]
    assert texts(page, ".waits details td") == cells


@pytest.mark.parametrize("change", CHANGES)
def test_every_difference_of_compare(visit, change):
    pair = [TRACES / "gate/baseline.ltrace", TRACES / f"gate/{change}.ltrace"]
    page, said = visit(*pair), paragraphs("compare", *pair, "--all")
    verdicts = [line.split("|")[-2].strip() for line in said if line.startswith("|")]
    differing = [word for word in verdicts if re.match(r"differ|other |only ", word)]
    assert len(texts(page, f"{CALLS} .warning")) == len(differing)
    told = within_one_click(page)
    for line in said:
        if re.match(r"warning: |the host waits|count: |the span's change", line):
            assert re.sub(r"^warning: ([AB]: )?", "", line) in told


def test_a_new_wait_between_calls_is_on_the_first_screen(visit):
    page = visit(TRACES / "gate/baseline.ltrace", TRACES / "gate/wait-between.ltrace")
    notice = page.get_by_text("the host waits that belong to no call differ")
    assert notice.bounding_box()["y"] < 400
