"""The Perfetto timeline."""

from collections import Counter

import timeline

from cli import HOSTILE, TRACES, show

WORK = ("kernel", "memset", "copy")


def of(slices, *categories):
    return [it for it in slices if it.category in categories]


def test_timed_work_is_on_its_stream_with_an_arrow_from_its_launch(export, recording):
    work = of(timeline.read(export("pftrace", recording)), *WORK)
    expected = Counter(
        (
            op["name"],
            f"GPU {op['device']} stream {op['stream']}",
            op["start_ns"],
            op["time_ns"],
            (f"thread {op['thread']}", op["host_start_ns"], op["host_ns"])
            if op["start_ns"] > op["host_start_ns"]
            else None,
        )
        for op in show(recording, "--launches")["launches"]
        if op["start_ns"] is not None
    )

    def launch(cause):
        return cause and (cause.row, cause.start, cause.end - cause.start)

    found = Counter((it.name, it.row, it.start, it.end - it.start, launch(it.cause)) for it in work)
    assert found == expected
    assert all(it.parent is None for it in work)


def test_the_host_side_has_every_driver_call_timed_or_not(export, recording):
    host = of(timeline.read(export("pftrace", recording)), "submit", "sync")
    operations = sum(it.arguments.get("operations", 1) for it in host)
    assert operations == len(show(recording, "--launches")["launches"])


def test_calls_and_replays_span_their_kernels(export):
    slices = timeline.read(export("pftrace", TRACES / "sorts-all.ltrace"))
    calls = of(slices, "call", "replay")
    assert {call.category for call in calls} == {"call", "replay"}
    for call in calls:
        instance = call.arguments["instance"]
        work = [it for it in of(slices, *WORK) if it.arguments["instance"] == instance]
        assert call.start == min(it.start for it in work)
        assert call.end == max(it.end for it in work)
        assert call.row == f"{work[0].row} calls"


def test_launches_lie_inside_their_range(export):
    slices = timeline.read(export("pftrace", TRACES / "sorts.ltrace"))
    launches = [it for it in of(slices, "submit") if "cub::" in it.arguments.get("call", "")]
    assert launches
    assert all(it.parent.name == it.arguments["call"] for it in launches)


def test_overlapping_kernels_and_crossed_ranges_keep_their_lengths(export, synthetic):
    slices = timeline.read(export("pftrace", synthetic / "crossing.ltrace"))
    kernels = of(slices, "kernel")
    assert [it.end - it.start for it in kernels] == [5000, 5000, 500, 0]
    assert len({it.track for it in kernels}) == 3
    assert {it.row for it in kernels} == {"GPU 0 stream 7"}
    assert [(it.name, it.end - it.start) for it in of(slices, "range")] == [
        ("first", 12_000),
        ("second", 12_000),
    ]


def test_an_incomplete_trace_says_so(export):
    slices = timeline.read(export("pftrace", TRACES / "device_kernels-direct.ltrace"))
    [problem] = [it for it in of(slices, "problem") if it.name.startswith("not complete: ")]
    assert problem.row == "NOT COMPLETE"


def test_two_traces_of_one_pid_stay_apart(export, synthetic):
    path = export("pftrace", synthetic / "crossing.ltrace", synthetic / "unfolded.ltrace")
    groups = {it.group for it in of(timeline.read(path), "kernel")}
    assert groups == {
        "crossing: crossing (pid 100, rank 3)",
        "unfolded: unfolded (pid 100, rank 3)",
    }


def test_a_selection_keeps_only_its_own_ranges(export, synthetic):
    slices = timeline.read(export("pftrace", synthetic / "unfolded.ltrace", "--only", "* 7"))
    assert [(it.category, it.name) for it in slices] == [
        ("range", "iteration 7"),
        ("submit", "launch kernel_0"),
        ("call", "iteration 7"),
        ("kernel", "kernel_0"),
    ]


def test_hostile_names_stay_text(export, synthetic):
    slices = timeline.read(export("pftrace", synthetic / "hostile.ltrace"))
    assert [it.name for it in of(slices, "kernel")] == HOSTILE
    assert [it.arguments["path"] for it in of(slices, "call")] == HOSTILE
