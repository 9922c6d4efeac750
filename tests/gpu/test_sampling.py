"""`--timing sampled`: the counts of the default, with times for a few per cent of the kernels."""

import pytest
from harness import kernels_of, scenarios, shapes, together

SAMPLED = ["--timing", "sampled"]
LONG_RUNS = scenarios("sampling")


def assert_no_time_is_lost(trace):
    assert "untimed" not in trace.problems
    for call in trace.report["calls"]:
        for step in kernels_of(call):
            assert step["untimed"] == 0


@pytest.mark.repeated
@pytest.mark.parametrize("name", LONG_RUNS)
def test_a_long_run_is_exact_and_every_call_is_timed(record, name):
    trace = record(name, *SAMPLED, "-q")
    trace.assert_exact(timed=False)
    assert trace.problems == set()
    assert_no_time_is_lost(trace)
    assert [
        call["name"] for call in trace.report["calls"] if call["kernels"] and not call["span_ns"]
    ] == []
    totals = trace.report["totals"]
    assert totals["confirmed"] < 0.3 * totals["kernels"]


@pytest.mark.alone
@pytest.mark.parametrize("name", ["sampling/pausing_replays", "sampling/eight_threads"])
def test_no_time_is_absurd(record, name):
    # A spoilt time reaches to a later launch of the graph, and a true one is a few microseconds.
    times = [k["time_ns"] for k in record(name, *SAMPLED).kernels if k["time_ns"] is not None]
    assert 0 < min(times) <= max(times) < 500_000


COUNTING = {
    "children": [],
    "conditionals": [],
    "graphs": [],
    "launches": [],
    "launches-per-thread": [],
    "processes": ["fork_while_launching", "sixty_four_threads", "device_reset", "several_contexts"],
    "ranges": ["every_kind", "nested", "unbalanced", "ended_on_another_thread", "unmarked"],
    "updates": [],
}


@pytest.mark.parametrize("program", COUNTING)
def test_the_counting_cases_are_exact(record, program):
    command = together(program, COUNTING[program])
    sampled, full = record(command, *SAMPLED, "-q"), record(command, "-q")
    assert sampled.report["complete"], sampled.report["problems"]
    assert sampled.report["totals"]["kernels"] == sampled.truth.total()
    assert sampled.problems == full.problems
    assert_no_time_is_lost(sampled)
    if program != "processes":
        ours, theirs = (
            [repr([kernel["call"], *shapes([kernel])]) for kernel in trace.kernels]
            for trace in (sampled, full)
        )
        # The branches of a conditional body are listed in the order in which the GPU ran them.
        arrange = sorted if program == "conditionals" else list
        assert arrange(ours) == arrange(theirs)
