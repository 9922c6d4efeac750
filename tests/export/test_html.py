"""What the page shows, in Chromium."""

import re

import pytest
from browser import CALLS, column, texts

from cli import HOSTILE, TRACES, show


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
    assert len(texts(page, ".problem, .crash h2:has-text('faulted')")) == len(
        report["problems"] + report["findings"]
    )
    assert ("NOT COMPLETE" in page.inner_text("header")) != report["complete"]


def test_steps_have_their_occupancy_and_time(visit):
    trace = TRACES / "seg-cub.ltrace"
    page = visit(trace)
    call = next(call for call in show(trace)["calls"] if call["kernels"])
    assert column(page, ".steps", "occupancy") == ["100%", "47%", "", "", "13%", "100%"]
    assert column(page, ".steps", "block") == ["256", "320", "", "", "256", "256"]
    median = call["steps"][1]["time_ns"]["median"]
    assert column(page, ".steps", "median")[1] == f"{median / 1e3:.1f} µs"


def test_counters_stand_beside_theoretical_occupancy(visit):
    page = visit(TRACES / "seg-lrb-counters.ltrace")
    assert column(page, ".steps", "occupancy")[-3:] == ["75%", "75%", "100%"]
    assert column(page, ".steps", "achieved")[-3:] == ["65%", "65%", "57%"]
    assert column(page, ".steps", "SMs active")[-1] == "41%"
    assert re.search(r"\d+ of \d+ instances timed", page.inner_text(".detail .heading"))


def test_a_sampled_call_says_how_many_instances_were_timed(visit):
    page = visit(TRACES / "sampled/pausing_replays.ltrace")
    assert re.search(r"\d+ of 3,920 instances timed", page.inner_text(".detail"))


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
    lanes = set(page.evaluate("lanes")) - {"host", "gaps"}
    assert len(lanes) > 1
    assert lanes == {f"{op['stream_role']} stream" for op in timed}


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
    page.get_by_role("searchbox").fill("iteration")
    assert "Left out and not searched: 3,001 calls" in page.inner_text(".calls")
    drawn = page.locator(CALLS).count()
    assert drawn < 1000
    page.locator(".calls").get_by_role("button", name="Show more").click()
    assert page.locator(CALLS).count() == drawn + 200
    page.get_by_role("searchbox").fill("long")
    assert "500 more steps" in page.inner_text(".detail")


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


def test_without_gpu_times_a_graph_launch_is_drawn_as_itself(visit):
    page = visit(TRACES / "sorts-none.ltrace")
    page.locator(CALLS, has_text="cub::DeviceRadixSort (replay)").first.click()
    assert texts(page, ".mark") == ["graph launch"]


def test_a_fault_leads_the_page_which_opens_on_the_last_launch(visit):
    page = visit(TRACES / "endings-by_device_fault.ltrace")
    assert "GPU fault · counts complete" in page.inner_text("header")
    assert texts(page, "header .good") == []
    assert "error 719" in page.inner_text("header + .crash h2")
    assert column(page, ".crash", "kernel") == ["alpha", "alpha", "faulty"]
    assert page.inner_text(".detail h2") == "faulty (inferred)"


def test_a_killed_program_is_no_success_either(visit, synthetic):
    page = visit(synthetic / "killed.ltrace")
    assert texts(page, "header .good") == []
    assert "killed by SIGKILL" in page.inner_text(".crash h2")
    assert column(page, ".crash", "kernel") == ["slow", "slow", "last"]
    assert page.inner_text(".detail h2") == "cut short"


def test_a_change_names_its_baseline_or_says_why_there_is_none(visit):
    page = visit(*(TRACES / f"{name}.ltrace" for name in ["seg-cub", "sorts-newcub", "sorts"]))
    rows = [row.locator("td").all_text_contents() for row in page.locator(CALLS).all()]
    headings = texts(page, ".calls th")
    first, second, *counts = map(
        headings.index, ["B against A", "C against A", "A count", "B count", "C count"]
    )
    assert all(row[first] and row[second] for row in rows)
    without_a = [row for row in rows if [bool(row[at]) for at in counts] == [False, True, True]]
    assert without_a
    assert all(row[first] == "not in A" and row[second].endswith(" from B") for row in without_a)
    assert "too few instances to judge from B" in {row[second] for row in without_a}


def test_a_call_with_phases_has_no_single_median(visit, synthetic):
    page = visit(synthetic / "phased.ltrace", synthetic / "phased-slower.ltrace")
    assert column(page, ".calls", "span") == ["20.0–60.0 µs"]
    assert column(page, ".calls", "B against A") == ["+50% in a phase"]
    assert column(page, ".phases", "span") == ["20.0 µs", "60.0 µs", "20.0 µs", "90.0 µs"]
    assert texts(page, ".phases td:nth-child(5)")[1:] == ["+50%"]
    assert texts(page, ".heading dl") == []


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
