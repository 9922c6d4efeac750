"""Findings, timelines and what tells calls apart, in Chromium."""

import re
import subprocess

import pytest
from browser import CALLS, column, texts

from cli import DEBUG, ROOT, TRACES, launchtrace, show

LRB = ROOT / "samples/traces/segsort-lrb.ltrace"


def test_each_finding_leads_to_its_call_and_step(visit):
    trace = TRACES / "whole/findings.ltrace"
    page, findings = visit(trace), show(trace)["findings"]
    page.get_by_text("more problems").click()
    links = page.locator(".problem a").all()
    assert len(links) == len(findings) > 10
    for link, finding in zip(links, findings, strict=True):
        link.click()
        assert finding["call"] in page.inner_text(".detail h2")
        steps = [] if finding["step"] is None else [str(finding["step"])]
        assert texts(page, ".found td:first-child") == steps


def test_the_timeline_draws_streams_and_dependencies(visit):
    page = visit(TRACES / "whole/forked.ltrace")
    assert {"main stream", "side 1 stream", "gaps"} <= set(texts(page, ".lane"))
    dots = page.locator(".timeline circle").all()
    for dot, step in zip(dots, "24", strict=True):
        centre, mark = dot.bounding_box(), page.locator(f".mark[title^='{step}.']").bounding_box()
        assert centre["x"] + centre["width"] / 2 == pytest.approx(mark["x"], abs=2)
        assert mark["y"] < centre["y"] < mark["y"] + mark["height"]


def test_an_allocation_is_on_the_hosts_lane(visit):
    page = visit(TRACES / "whole/costs.ltrace", "--only", "allocate")
    tips = (
        page.locator(".tracks")
        .first.locator(".usage")
        .evaluate_all("all => all.map(it => it.title)")
    )
    assert texts(page, ".lane")[0] == "host"
    assert [tip.split(":")[0] for tip in tips] == ["allocation of 1 GiB", "free of 1 GiB"]


def test_the_page_says_why_lrbs_direct_call_is_slower_than_its_replay(visit):
    page = visit(LRB, "--modes", "--only", "skewed")
    assert texts(page, ".detail h2") == ["Askewed › lrb::sort", "Bskewed › lrb::sort (replay)"]
    direct, replay = texts(page, ".gaps")
    assert (direct.count("host late"), replay.count("host late")) == (4, 0)
    assert "the GPU waits for the host 22% of the span" in page.inner_text(".detail")


def test_modes_are_for_the_page_alone(tmp_path):
    done = launchtrace("export", LRB, "--modes", "-o", tmp_path / "rows.csv", status=2)
    assert "--modes is for the page" in done.stderr


def test_calls_that_wait_in_a_loop_are_listed_and_namesakes_are_told_apart(visit):
    page = visit(TRACES / "calls/models-decode-stacks.ltrace")
    assert texts(page, ".waits > .scroll td:first-child")[:2] == ["models.py:71", "models.py:68"]
    assert column(page, ".calls", "syncs").count("1") >= 2
    names = column(page, ".calls", "call")
    assert len(set(names)) == len(names) > len(set(texts(page, ".calls .text")))


def test_a_great_change_is_given_as_a_factor(visit):
    page = visit(TRACES / "seg-cub.ltrace", TRACES / "seg-lrb.ltrace", "--only", "skewed")
    assert re.fullmatch(r"−98% \(4\d× faster\)", column(page, ".calls", "B against A")[0])
    assert "baseline" in page.inner_text("header .side")


def test_a_narrow_window_opens_on_the_verdict(visit):
    page = visit(TRACES / "seg-cub.ltrace", TRACES / "seg-lrb.ltrace")
    page.set_viewport_size({"width": 420, "height": 800})
    cell = page.locator(f"{CALLS} .change").first.bounding_box()
    assert cell["x"] + cell["width"] <= 420
    buttons = page.locator(".calls th button")
    buttons.first.focus()
    for key in ["End", *["ArrowLeft"] * (buttons.count() - 2)]:
        page.keyboard.press(key)
        name = page.locator(".calls th.name").bounding_box()
        assert page.locator(":focus").bounding_box()["x"] >= name["x"] + name["width"] - 1


def test_a_link_to_a_hidden_call_selects_it_and_one_to_no_call_says_so(visit):
    page = visit(TRACES / "sorts.ltrace")
    hidden = [
        n for n, call in enumerate(show(TRACES / "sorts.ltrace")["calls"], 1) if not call["kernels"]
    ]
    for number in hidden:
        page.goto(page.url.partition("#")[0] + f"#call={number}")
        assert texts(page, "[aria-current=true] .text") == texts(page, ".detail h2")
    page.goto(page.url.partition("#")[0] + "#call=99")
    assert "call 99, which this page lacks" in page.inner_text(".calls")


def test_printing_keeps_the_charts(visit):
    page = visit(LRB)
    page.emulate_media(media="print")
    assert (
        page.locator(".mark").first.evaluate("it => getComputedStyle(it).printColorAdjust")
        == "exact"
    )


def test_a_sweeps_page_opens_on_its_answer(browser, tmp_path):
    subprocess.run(["tar", "xf", ROOT / "samples/traces/study.tar.gz"], cwd=tmp_path, check=True)
    command = [DEBUG / "launchtrace", "sweep", "backends", "--format", "html"]
    (tmp_path / "page.html").write_bytes(subprocess.check_output(command, cwd=tmp_path))
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    assert texts(page, "details[open] h3")[0] == "Answer"
    assert page.evaluate("document.body.scrollHeight") < 2000
    assert "baseline" in texts(page, "details[open] td")
    enlarged = page.locator("details[open] figure").last
    assert enlarged.locator(".mark[title*=WarpTier]").first.bounding_box()["width"] > 200
    assert enlarged.locator(".axis span").count() > 2
    marks = page.locator(".mark").evaluate_all(
        "all => all.map(it => [it.title.replace(/: [^:]*$/, ''), it.className])"
    )
    names, colours = (set(each) for each in zip(*marks, strict=True))
    assert len(set(map(tuple, marks))) == len(names) == len(colours) > 12
    page.close()
