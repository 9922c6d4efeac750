"""Graphs: every execution is counted, and belongs to the call that was captured."""

from collections import Counter

import pytest
from harness import kernels_of, scenarios, shapes, steps

UNCONDITIONAL = scenarios("graphs", "children", "updates")
CHAIN = ["alpha", "memset", "copy", "bravo"]

# For a case and one of its calls: how often it was replayed, and its steps in order.
SEQUENCES = [
    ("graphs/captured", "first", 4, ["alpha", "bravo"]),
    ("graphs/several_streams", "diamond", 4, ["alpha", "bravo", "charlie", "delta", "echo"]),
    ("graphs/by_hand_out_of_order", "by hand", 4, ["alpha", "bravo", "charlie"]),
    ("graphs/unmarked", "graph: alpha", 4, ["alpha", "bravo"]),
    ("graphs/cloned", "source", 5, ["alpha", "bravo"]),
    ("graphs/instantiated_twice", "twice", 5, ["alpha", "bravo"]),
    ("graphs/other_nodes", "other nodes", 4, ["copy", "alpha", "bravo", "copy"]),
    ("graphs/direct_during_capture", "captured", 8, ["alpha"]),
    ("graphs/ten_thousand_nodes", "pair 9", 1500, ["alpha", "bravo"]),
    ("children/same_child_twice", "child", 8, ["alpha", "bravo"]),
    ("children/out_of_order_inside", "child", 4, ["bravo", "charlie", "delta"]),
    ("children/three_deep", "leaf", 4, ["delta", "echo"]),
    ("children/holding_memsets", "child", 4, ["memset", "bravo", "memset", "copy", "charlie"]),
    ("conditionals/only_a_loop_once", "body", 4, ["alpha", "cycle"]),
    ("conditionals/only_a_loop", "body", 16, ["alpha", "cycle"]),
    ("conditionals/if_else_same_kernel", "then", 3, ["alpha"]),
    ("conditionals/if_else_same_kernel", "else", 1, ["alpha"]),
    ("conditionals/loop_in_loop", "inner body", 24, ["bravo", "charlie"]),
    ("conditionals/memset_in_body", "body", 12, ["alpha", "memset", "bravo"]),
    ("updates/whole_graph", "new", 3, ["charlie", "bravo"]),
]

# With CUPTI 13.0, nothing tells which launch of a graph that is only a loop ran an iteration.
EXPECTED_PROBLEMS = {
    "updates/update_refused": {"refused"},
    "conditionals/only_a_loop": {"graph_unmatched"},
    "conditionals/two_graphs_at_once": {"graph_unmatched"},
}


@pytest.mark.parametrize("name", UNCONDITIONAL + scenarios("conditionals"))
def test_replays_are_exact(record, name):
    trace = record(name)
    trace.assert_exact(unmarked="graph: alpha")
    assert trace.problems <= EXPECTED_PROBLEMS.get(name, set())


@pytest.mark.parametrize(("name", "call", "count", "sequence"), SEQUENCES)
def test_sequence(record, name, call, count, sequence):
    found = record(name).call(call, "replay")
    assert (found["count"], steps(found)) == (count, sequence)


@pytest.mark.parametrize("name", UNCONDITIONAL)
def test_timing_none_equals_default(record, name):
    untimed, timed = record(name, "--timing", "none"), record(name)
    untimed.assert_exact(timed=False, unmarked="graph: alpha")
    assert untimed.report["totals"] == timed.report["totals"] | {"confirmed": 0}
    assert shapes(untimed.kernels) == shapes(timed.kernels)
    assert {kernel["time_ns"] for kernel in untimed.kernels} == {None}


@pytest.mark.parametrize("name", ["conditionals/while_loop", "conditionals/if_untaken"])
def test_timing_none_cannot_count_a_conditional_body(record, name):
    trace = record(name, "--timing", "none")
    assert not trace.report["complete"]
    assert "conditional_unknown" in trace.problems
    assert trace.call("before")["count"] == trace.call("after")["count"] == 4


@pytest.mark.parametrize(
    ("name", "memsets", "copies"),
    [
        ("graphs/other_nodes", 0, 8),
        ("children/holding_memsets", 8, 4),
        ("conditionals/memset_in_body", 12, 0),
    ],
)
def test_timing_all_counts_the_same(record, name, memsets, copies):
    trace = record(name, "--timing", "all")
    trace.assert_exact()
    assert (trace.report["totals"]["memsets"], trace.report["totals"]["copies"]) == (
        memsets,
        copies,
    )


def test_a_replay_remembers_where_it_was_launched(record):
    trace = record("graphs/captured")
    assert trace.report["totals"]["graph_launches"] == 4
    assert trace.call("first")["launched_from"] == [["replay"]]


def test_a_capture_counts_nothing(record):
    trace = record("graphs/never_launched")
    assert trace.report["totals"]["graph_launches"] == 0
    assert [call["name"] for call in trace.report["calls"]] == ["direct"]


def test_kernel_memset_kernel_reads_the_same_replayed(record):
    trace = record("graphs/kernel_memset_kernel")
    direct, replay = trace.call("mixed", "direct"), trace.call("mixed", "replay")
    assert (direct["count"], replay["count"]) == (1, 4)
    assert steps(direct) == ["alpha", "memset", "bravo"]
    assert shapes(direct["steps"]) == shapes(replay["steps"])
    assert direct["steps"][1]["bytes"] == replay["steps"][1]["bytes"] == 1024


@pytest.mark.parametrize(
    ("name", "versions"),
    [
        ("kernel_node", [(2, CHAIN), (3, ["alpha", "memset", "copy", "charlie"])]),
        ("disabled_and_enabled", [(2, CHAIN), (3, CHAIN[2:]), (1, ["alpha", "copy", "bravo"])]),
        ("source_edited", [(3, CHAIN), (3, ["memset", "copy", "charlie"])]),
    ],
)
def test_later_replays_show_the_new_work(record, name, versions):
    calls = record(f"updates/{name}").calls("chain")
    # The range around an update launches nothing, and is a call with no steps.
    found = [(call["count"], steps(call)) for call in calls if call["steps"]]
    assert sorted(found) == sorted(versions)


@pytest.mark.parametrize("kind", ["memset", "copy"])
def test_later_replays_show_the_new_size(record, kind):
    launches = record(f"updates/{kind}_node").show("--launches")["launches"]
    assert [row["bytes"] for row in launches if row["kind"] == kind] == [256] * 2 + [512] * 3


def flagged(trace):
    calls = trace.report["calls"]
    return {s["base_name"] for c in calls for s in kernels_of(c) if s["may_launch_from_device"]}


@pytest.mark.parametrize(
    ("name", "launcher", "unseen"),
    [
        ("device_kernels/direct", "spawner", "spawned"),
        ("device_kernels/replayed", "spawner", "spawned"),
        ("device_kernels/through_function", "indirect_spawner", "spawned"),
        ("device_graphs/fire_and_forget", "graph_launcher", "bravo"),
        ("device_graphs/tail_launch", "graph_launcher", "bravo"),
    ],
)
def test_launches_from_the_device_are_owned_up_to(record, name, launcher, unseen):
    trace = record(name)
    assert unseen in {kernel for _, kernel, _ in trace.truth}
    trace.assert_lists(Counter(key for key in trace.truth.elements() if key[1] != unseen))
    assert flagged(trace) == {launcher}
    assert "device_launch" in trace.problems
    assert not trace.report["complete"]


@pytest.mark.parametrize("name", ["device_kernels/innocent", "device_graphs/only_sets_condition"])
def test_the_neighbours_of_a_launcher_are_not_suspected(record, name):
    trace = record(name)
    trace.assert_exact()
    assert flagged(trace) == set()
