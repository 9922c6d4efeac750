"""Programs that were not written for a tracer answer their question with no flag."""

import pytest
from harness import launchtrace, steps, together


def first_screen(trace):
    return "\n".join(launchtrace("show", trace.path).splitlines()[:40])


@pytest.mark.alone
def test_a_benchmarks_states_are_phases(record):
    trace = record("unmarked/benchmark")
    phases = trace.call("hold_stream")["phases"]
    assert [phase["count"] for phase in phases] == [300, 400, 100, 120]
    for phase, microseconds in zip(phases, [45, 31, 192, 187], strict=True):
        assert microseconds < phase["span_ns"]["median"] / 1000 < microseconds + 30
    assert trace.report["loops"][0]["turns"] == 920
    assert "×400" in first_screen(trace)


@pytest.mark.alone
def test_a_steady_benchmark_has_none(record):
    assert record("unmarked/steady_benchmark").call("hold_stream")["phases"] is None


def test_a_forgotten_stream_does_not_join_the_turns(record):
    calls = record("unmarked/beside_a_forgotten_stream").report["calls"]
    assert [(call["count"], steps(call)) for call in calls] == [
        (1, ["memset", "alpha", "sync"]),
        (19, ["alpha", "sync"]),
    ]


def test_uneven_turns_are_one_loop_with_a_variant(record):
    screen = first_screen(record("unmarked/uneven_turns"))
    assert "A loop of 30 turns, of 5–6 kernels. The usual turn: 5 kernels, 2 syncs" in screen
    assert "variant ×4: adds delta after step 3" in screen


def test_ranges_threads_and_the_window(record):
    trace = record(together("unmarked", ["numbered_requests", "on_a_worker", "profiler_window"]))
    screen = first_screen(trace)
    for words in ["--merge 'request *'", "--profiler-window", "in no range during pushed"]:
        assert words in screen
    assert steps(trace.call("started")) == ["alpha"]
    assert trace.call("bravo")["path"] == ["started"]
    assert trace.show("--merge", "request *")["calls"][0]["count"] == 40
    assert [call["count"] for call in trace.show("--profiler-window")["calls"]] == [3]
