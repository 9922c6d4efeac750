"""Finding one's way through the page in Chromium: by link, by keyboard, and on a small screen."""

import pytest
from browser import CALLS, column, texts
from playwright.sync_api import expect

from cli import TRACES, show

SEGMENTED = [TRACES / f"seg-{name}.ltrace" for name in ["cub", "lrb", "radix"]]


def view(page):
    return {
        "search": page.get_by_role("searchbox").input_value(),
        "sorted": texts(page, ".calls th[aria-sort]"),
        "calls": column(page, ".calls", "call"),
        "current": texts(page, f"{CALLS}[aria-current]"),
        "open": texts(page, ".detail"),
    }


def is_inside(inner, outer):
    return all(
        outer[at] - 1 <= inner[at] and inner[at] + inner[size] <= outer[at] + outer[size] + 1
        for at, size in [("x", "width"), ("y", "height")]
    )


def test_the_address_restores_the_view_and_back_retraces_it(visit):
    page = visit(TRACES / "sorts.ltrace")
    views = [view(page)]
    for act in [
        lambda: page.get_by_label("calls without kernels").check(),
        lambda: page.get_by_role("searchbox").press_sequentially("Radix sort"),
        lambda: page.locator(".calls").get_by_role("button", name="kernels", exact=True).click(),
        lambda: page.locator(f"{CALLS}:not([aria-current])").last.click(),
    ]:
        act()
        assert view(page) != views[-1]
        views.append(view(page))
    page.reload()
    while len(views) > 1:
        assert view(page) == views.pop()
        page.go_back()
    assert view(page) == views[0]


def test_the_side_compared_with_is_in_the_address(visit):
    page = visit(*SEGMENTED)
    page.get_by_role("button", name="against seg-radix").click()
    page.reload()
    assert "cub::DeviceSegmentedRadixSort" in texts(page, ".detail h2")[1]


def test_an_address_that_makes_no_sense_is_ignored(visit):
    page = visit(TRACES / "sorts.ltrace")
    before = view(page)
    page.goto(page.url + "#call=-1e9&sort=x&against=%3Cimg%3E&%")
    page.reload()
    assert view(page) == before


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
    assert page.inner_text(".detail h2") == texts(page, ".calls .text")[1]


def test_search_reaches_steps_that_are_not_listed(visit, synthetic):
    page = visit(synthetic / "unfolded.ltrace")
    page.get_by_role("searchbox").fill("kernel_987")
    assert column(page, ".calls", "call") == ["long"]
    assert "steps that are not listed: kernel_987" in page.inner_text(".calls")


def test_search_finds_the_line_of_a_step_which_shows_it(visit):
    trace = TRACES / "seg-lrb-stacks.ltrace"
    call = next(call for call in show(trace)["calls"] if call["kernels"])
    step = next(step for step in call["steps"] if step["source"] != call["source"])
    line = f"{step['source']['file'].rpartition('/')[2]}:{step['source']['line']}"
    page = visit(trace)
    page.get_by_role("searchbox").fill(line)
    assert step["name"] in page.locator(".steps summary", has_text=line).first.inner_text()


def test_search_tells_of_matches_among_the_hidden_calls(visit):
    page = visit(SEGMENTED[0])
    page.get_by_role("searchbox").fill("verify")
    assert "also finds 1 call without kernels" in page.inner_text(".calls")
    page.get_by_role("button", name="List them").click()
    assert texts(page, ".calls .text") == ["verify"]


def test_a_long_list_shows_the_open_call_and_is_one_stop_for_tab(visit, synthetic):
    page = visit(synthetic / "unfolded.ltrace")
    current = page.locator(f"{CALLS}[aria-current]")
    assert current.evaluate("row => row.sectionRowIndex") > 200
    assert is_inside(current.bounding_box(), page.locator(".calls .scroll").bounding_box())
    page.get_by_role("searchbox").focus()
    for part in [".calls thead", f"{CALLS}[aria-current]", ".heading", ".timeline", ".steps thead"]:
        page.keyboard.press("Tab")
        assert page.evaluate("part => document.activeElement.closest(part) !== null", part)


@pytest.mark.parametrize("how", ["keyboard", "pointer"])
def test_nothing_is_only_in_a_hover_tip(visit, how):
    page = visit(SEGMENTED[0])
    step = next(call for call in show(SEGMENTED[0])["calls"] if call["kernels"])["steps"][4]
    names, marks = page.locator(".steps summary"), page.locator(".mark.kernel")
    if how == "keyboard":
        names.nth(3).press("ArrowDown")
        page.keyboard.press("Enter")
        marks.last.press("ArrowLeft")
    else:
        names.nth(4).click()
        marks.nth(2).click()
    facts = page.inner_text(".steps details[open]")
    for part in [step["full_name"], "limited by registers", "p95"]:
        assert part in facts
    assert step["name"] in page.inner_text("output")
    assert "(p95)" in page.inner_text(".detail .heading")


@pytest.mark.parametrize("width", [360, 420, 800, 1100, 1440])
def test_both_sides_of_a_diff_are_in_view_at_any_width(visit, width):
    page = visit(*SEGMENTED[:2])
    page.set_viewport_size({"width": width, "height": 800})
    expect(page.locator(".diff tbody tr")).to_have_count(8 if width > 1200 else 14)
    page.wait_for_function("document.querySelector('.diff table').offsetWidth < innerWidth")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    frame = page.locator(".diff").bounding_box()
    for state, count in [("removed", 6), ("added", 8)]:
        names = page.locator(f".diff .name.{state}").all()
        assert [is_inside(name.bounding_box(), frame) for name in names] == [True] * count


def test_a_call_keeps_its_name_in_view_while_its_figures_scroll(visit):
    page = visit(*SEGMENTED)
    page.set_viewport_size({"width": 420, "height": 800})
    frame = page.locator(".calls .scroll")
    assert frame.evaluate("node => (node.scrollLeft = 1000, node.scrollLeft)") > 300
    assert is_inside(page.locator(f"{CALLS} .text").first.bounding_box(), frame.bounding_box())
