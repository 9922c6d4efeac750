"""Each planted cost goes to its own part of a call's time, and idle blocks show as instructions."""

import json

import pytest
from harness import built, launchtrace, output

PLANTED = 2_000_000


def near(value):
    return pytest.approx(value, rel=0.1)


def test_the_parts_add_up(record):
    for call in record("account/costs").report["calls"]:
        assert sum(call["host_split_ns"].values()) == call["host_ns"]["median"]
        assert sum(call["first_host_split_ns"].values()) == call["host_ns"]["first"]
        if call["kernels"]:
            assert call["work_ns"] + sum(call["idle_ns"].values()) == call["span_ns"]["median"]


@pytest.mark.alone
def test_each_planted_cost_goes_to_its_part(record):
    trace = record("account/costs")
    own = {line["call"]: line for line in trace.outcome.printed if "call" in line}
    for name, key, part, expected in [
        ("pause", "host_split_ns", "own_code", PLANTED),
        ("pause", "idle_ns", "host_late", PLANTED),
        ("rare pause", "slowest_host_split_ns", "own_code", PLANTED),
        ("compile", "first_host_split_ns", "loading", own["compile"]["first"]),
        ("allocate", "host_split_ns", "allocating", own["allocate"]["median"]),
        ("allocate", "idle_ns", "host_late", own["allocate"]["median"]),
        ("wait", "host_split_ns", "waiting", own["wait"]["median"]),
        ("ahead", "host_split_ns", "own_code", PLANTED),
        ("dependency", "idle_ns", "dependency", PLANTED),
    ]:
        assert trace.calls(name)[0][key][part] == near(expected), (name, part)
    waiting = trace.call("wait")["idle_ns"]
    assert waiting["host_wait"] > sum(waiting.values()) / 2
    assert trace.call("ahead")["idle_ns"]["host_late"] == 0
    assert trace.call("overlap")["overlap_ns"] == near(PLANTED)


# Only one process can have a GPU's counters.
@pytest.mark.alone
def test_excess_instructions_follow_the_count_of_idle_blocks(tmp_path):
    grids = ["sm:128", "sm:64", "sm:32"]
    program = [built("samples/segsort"), "--backend", "lrb", "--workload", "skewed"]
    idle = []
    for grid in grids:
        counted = output([*program, "--warp-grid", grid, "--count-idle", "--json"])
        idle.append(json.loads(counted)["tiers"]["warp"]["idle"])
    sweep = ["sweep", "-p", f"grid={','.join(grids)}", "--runs", "1", "--counters", "--json"]
    text = launchtrace(*sweep, "-o", tmp_path / "s", "--", *program, "--warp-grid", "{grid}")
    (call,) = json.loads(text)["calls"]
    stages = [stage for each in call["configurations"] for stage in each["direct"]["stages"]]
    counters = [stage["counters"] for stage in stages if "WarpTier" in stage["name"]]
    excess = [each["excess_instructions"] * each["instructions"] for each in counters]
    assert excess[2] == 0
    assert excess[0] / (idle[0] - idle[2]) == near(excess[1] / (idle[1] - idle[2]))
