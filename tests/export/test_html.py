"""The page, in Chromium. Every test also fails on a script error or a request for anything else."""

import re

import pytest
from browser import chromium

from cli import HOSTILE, TRACES, show

CALLS = ".calls tbody tr"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, export):
    """Exports a page and opens it."""
    page, complaints, requests = browser.new_page(offline=True), [], set()
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.add(request.url))

    def run(*arguments):
        page.goto(export("html", *arguments).as_uri())
        return page

    yield run
    assert complaints == []
    assert requests == {page.url}
    page.close()


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def column(page, table, heading):
    return texts(page, f"{table} td:nth-child({texts(page, f'{table} th').index(heading) + 1})")


def test_every_call_is_listed_and_opens(visit, recording):
    page, report = visit(recording), show(recording)
    for box in page.get_by_label("calls without kernels").all():
        box.check()
    for heading in ["count", "kernels", "syncs"]:
        assert column(page, ".calls", heading) == [f"{call[heading]:,}" for call in report["calls"]]
    opened = page.locator(CALLS).evaluate_all(
        "rows => rows.map(row => (row.click(), document.querySelector('.detail').innerText))"
    )
    for text, call in zip(opened, report["calls"], strict=True):
        assert all(step["name"] in text for step in call["steps"])
        assert not re.search(r"NaN|undefined|Infinity|\bnull\b", text)
    assert len(texts(page, ".problem")) == len(report["problems"])
    assert ("NOT COMPLETE" in page.inner_text("header")) != report["complete"]


def test_steps_have_their_occupancy_and_time(visit):
    trace = TRACES / "seg-cub.ltrace"
    page = visit(trace)
    call = next(call for call in show(trace)["calls"] if call["kernels"])
    assert column(page, ".steps", "occupancy") == ["100%", "47%", "", "", "13%", "100%"]
    assert column(page, ".steps", "block") == ["256", "320", "", "", "256", "256"]
    median = call["steps"][1]["time_ns"]["median"]
    assert column(page, ".steps", "median")[1] == f"{median / 1e3:.1f} µs"


def test_the_timeline_has_a_lane_for_each_stream(visit):
    trace = TRACES / "graphs-several_streams.ltrace"
    page = visit(trace)
    timed = [op for op in show(trace, "--launches")["launches"] if op["start_ns"]]
    page.locator(CALLS).evaluate_all(
        """rows => window.lanes = rows.flatMap(row => {
            row.click();
            return [...document.querySelectorAll('.lane')].map(lane => lane.textContent);
        })"""
    )
    lanes = set(page.evaluate("lanes")) - {"host"}
    assert len(lanes) > 1
    assert lanes <= {f"stream {op['stream']}" for op in timed}


def test_overlapping_kernels_are_drawn_apart_and_to_scale(visit, synthetic):
    page = visit(synthetic / "crossing.ltrace")
    first, second, third = (page.locator(f".mark[title^='{n}.']").bounding_box() for n in "123")
    assert first["y"] < second["y"] < third["y"]
    assert (second["x"] - first["x"]) / first["width"] == pytest.approx(2000 / 5000, abs=0.01)


def test_many_launches_fold_into_a_small_page(visit, export, synthetic):
    page = visit(synthetic / "many.ltrace")
    assert column(page, ".calls", "count") == ["9,999", "1"]
    tips = page.locator(".bin").evaluate_all("bins => bins.map(bin => bin.title)")
    assert sum(int(tip.split()[0].replace(",", "")) for tip in tips) == 9998
    assert export("html", synthetic / "many.ltrace").stat().st_size < 100_000


def test_what_does_not_fit_is_said(visit, synthetic):
    page = visit(synthetic / "unfolded.ltrace")
    assert "Left out: 3,001 calls" in page.inner_text(".calls")
    assert page.locator(CALLS).count() == 200
    page.locator(".calls").get_by_role("button", name="Show more").click()
    assert page.locator(CALLS).count() == 400
    page.get_by_role("searchbox").fill("long")
    assert "500 more steps" in page.inner_text(".detail")


def test_search_finds_calls_by_their_kernels(visit):
    page = visit(TRACES / "sorts.ltrace")
    page.get_by_role("searchbox").fill("ONESWEEP replay")
    [title] = column(page, ".calls", "call")
    assert "cub::DeviceRadixSort (replay)" in title
    assert page.inner_text(".detail h2") == title
    page.get_by_role("searchbox").fill("no such kernel")
    assert texts(page, f"{CALLS}, .detail") == []


def test_a_heading_sorts_down_then_up_then_not(visit):
    page = visit(TRACES / "sorts.ltrace")
    given = column(page, ".calls", "kernels")
    assert given not in (sorted(given, key=int), sorted(given, key=int, reverse=True))
    for expected in [sorted(given, key=int, reverse=True), sorted(given, key=int), given]:
        page.locator(".calls").get_by_role("button", name="kernels", exact=True).click()
        assert column(page, ".calls", "kernels") == expected


def test_arrow_keys_move_through_the_calls(visit):
    page = visit(TRACES / "sorts.ltrace")
    page.locator(CALLS).first.press("ArrowDown")
    assert page.inner_text(".detail h2") == column(page, ".calls", "call")[1]


def test_the_theme_follows_the_system_until_it_is_switched(visit):
    page = visit(TRACES / "sorts.ltrace")

    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[1])

    assert brightness() > 200
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50
    page.get_by_role("button", name="Light / dark").click()
    assert brightness() > 200


def test_a_narrow_window_does_not_scroll_sideways(visit):
    page = visit(TRACES / "seg-cub.ltrace", TRACES / "seg-lrb.ltrace")
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_two_traces_are_side_by_side(visit):
    page = visit(TRACES / "seg-cub.ltrace", TRACES / "seg-lrb.ltrace")
    assert "Steps: 6 removed, 8 added" in page.inner_text(".detail")
    assert "DeviceSegmentedSortKernelLarge" in texts(page, ".diff .name.removed")
    assert "tier_kernel<LargeTier>" in texts(page, ".diff .name.added")
    assert page.locator(".diff tbody tr").count() == 8
    assert page.locator(".timeline").count() == 2


def test_a_trace_agrees_with_itself(visit):
    page = visit(TRACES / "sorts.ltrace", TRACES / "sorts.ltrace")
    assert set(column(page, ".calls", "steps")) == {"same"}
    assert texts(page, ".added, .removed, .changed") == []


def test_a_third_trace_can_be_chosen(visit):
    page = visit(*(TRACES / f"seg-{name}.ltrace" for name in ["cub", "lrb", "radix"]))
    page.get_by_role("button", name="against seg-radix").click()
    assert "cub::DeviceSegmentedRadixSort" in texts(page, ".detail h2")[1]


@pytest.mark.parametrize("sides", [1, 2])
def test_hostile_names_stay_text(visit, synthetic, sides):
    page = visit(*[synthetic / "hostile.ltrace"] * sides)
    assert column(page, ".calls", "call") == [f"{name} › {name}" for name in HOSTILE]
    for row, name in zip(page.locator(CALLS).all(), HOSTILE, strict=True):
        row.dispatch_event("click")
        assert set(texts(page, ".detail .text, .mark")) == {name}
    assert HOSTILE[0] in page.inner_text("header")
    assert HOSTILE[0] in page.inner_text(".problems")
    assert page.locator("img").count() == 0
    assert "hacked" not in page.title()
