"""Each step's stream and dependencies, against what the program did and what nsys sees."""

import sys
from pathlib import Path

import pytest
from harness import built, case, execute, launchtrace, launchtrace_path, output
from overhead import nsys

TRAINING = [sys.executable, Path(__file__).parent / "cases/training.py"]
NSYS_STREAMS = "SELECT streamId FROM CUPTI_ACTIVITY_KIND_KERNEL ORDER BY correlationId"
FORKED = [("main", []), ("side 1", [1]), ("main", []), ("main", [2])]


def order(call):
    return [(step["stream_role"], step["after"]) for step in call["steps"]]


def numbered(streams):
    """Each stream as its number in order of first use."""
    numbers = {}
    return [numbers.setdefault(stream, len(numbers)) for stream in streams]


@pytest.mark.parametrize("timing", ["kernels", "none"])
@pytest.mark.parametrize(
    ("scenario", "name", "modes", "expected"),
    [
        ("forked", "sort", ["direct", "replay"], FORKED),
        ("unjoined", "sort", ["direct"], [*FORKED[:3], ("main", [])]),
        (
            "relayed",
            "relay",
            ["direct", "replay"],
            [("main", []), ("side 1", [1]), ("side 2", [2]), ("main", [3])],
        ),
        ("forgotten_stream", "sort", ["direct"], [("main", []), ("default", []), ("main", [])]),
        (
            "per_thread",
            "step",
            ["direct"],
            [("per-thread", []), ("default", [1]), ("per-thread", [2])],
        ),
        (
            "built_by_hand",
            "graph: alpha",
            ["replay"],
            [("main", []), ("main", []), ("side 1", [1]), ("main", [3])],
        ),
    ],
)
def test_roles_and_dependencies(record, timing, scenario, name, modes, expected):
    trace = record(f"streams/{scenario}", "--timing", timing)
    for mode in modes:
        assert order(trace.call(name, mode)) == expected


def test_a_snapshot_holds_what_an_event_orders_for_another_thread(tmp_path):
    snapshot = [launchtrace_path(), "check", "--snapshot", tmp_path / "s.snap"]
    execute([*snapshot, "--update", "--", *case("streams/handed_over")]).expect(0)
    for _ in range(5):
        execute([*snapshot, "--", *case("streams/handed_over")]).expect(0)
    stale = execute([*snapshot, "--", *case("streams/stale_handover")])
    stale.expect(1)
    assert "follows produce, in consume" in stale.stderr


def test_a_snapshot_holds_the_edges_between_a_graphs_calls(tmp_path):
    snapshot = [launchtrace_path(), "check", "--snapshot", tmp_path / "s.snap"]
    execute([*snapshot, "--update", "--", *case("streams/timely_join")]).expect(0)
    for timing in ["none", "sampled", "all"]:
        execute([*snapshot, "--timing", timing, "--", *case("streams/timely_join")]).expect(0)
    late = execute([*snapshot, "--", *case("streams/late_join")])
    late.expect(1)
    assert "a graph's edges put the same calls in another order" in late.stderr


def test_a_snapshot_holds_the_streams_of_uses(tmp_path):
    snapshot = [launchtrace_path(), "check", "--snapshot", tmp_path / "s.snap"]
    execute([*snapshot, "--update", "--", *case("streams/uses_in_line")]).expect(0)
    assert "stream-switch" not in (tmp_path / "s.snap").read_text()
    astray = execute([*snapshot, "--", *case("streams/uses_astray")])
    astray.expect(1)
    for use in [
        "an allocation before",
        "a prefetch before",
        "a host function after",
        "a free after",
    ]:
        assert f"in {use} it, to a new stream" in astray.stderr


def test_a_lost_join_is_a_difference(record):
    forked, unjoined = record("streams/forked"), record("streams/unjoined")
    report = launchtrace("compare", forked.path, unjoined.path)
    assert "after 2" in report
    assert "the same steps" not in report


@pytest.mark.parametrize("program", ["streams", "training"])
def test_direct_kernels_are_on_the_streams_that_nsys_sees(record, tmp_path, program):
    scenarios = ["unjoined", "forgotten_stream"]
    command = TRAINING if program == "training" else [built("gpu/streams"), *scenarios]
    report = tmp_path / "streams.nsys-rep"
    output([*nsys.profile(report), *command])
    theirs = [stream for (stream,) in nsys.query(report, NSYS_STREAMS)]
    assert numbered(kernel["stream"] for kernel in record(command).kernels) == numbered(theirs)


def test_a_training_step_waits_for_its_input(record):
    for step in record(TRAINING).calls("step"):
        copy, first_kernel, *rest = order(step)
        assert (copy, first_kernel) == (("main", []), ("default", [1]))
        assert rest == [("default", [])] * len(rest)
