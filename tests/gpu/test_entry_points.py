"""Every driver entry point for launches, copies, memsets and waits, and its per-thread twin."""

import pytest
from harness import shapes, steps

BYTES = 4096

pytestmark = pytest.mark.parametrize("twin", ["", "-per-thread"], ids=["legacy", "per-thread"])


@pytest.mark.parametrize("scenario", ["direct", "captured"])
def test_every_way_to_launch(record, twin, scenario):
    trace = record(f"launches{twin}/{scenario}")
    trace.assert_exact()
    assert trace.problems == set()

    [shaped] = trace.call("shaped")["steps"]
    assert (shaped["grid"], shaped["block"]) == ([2, 3, 4], [8, 4, 2])
    assert (shaped["shared_static"], shaped["shared_dynamic"]) == (1024, 2048)
    assert 0 < shaped["registers"] <= shaped["registers_allocated"]
    handles = ["function handle", "kernel handle", "extended"]
    first, *others = (shapes(trace.call(name)["steps"]) for name in handles)
    assert others == [first, first]


@pytest.mark.parametrize("scenario", ["direct", "captured"])
def test_launch_attributes(record, twin, scenario):
    calls = record(f"launches{twin}/{scenario}").report["calls"]

    def having(key):
        return {
            (c["name"], s["base_name"]): s[key] for c in calls for s in c["steps"] if s.get(key)
        }

    assert set(having("cooperative")) == {
        ("cooperative", "bravo"),
        ("cooperative attribute", "bravo"),
    }
    assert set(having("programmatic")) == {("programmatic", "dependent")}
    assert having("cluster") == {
        ("cluster attribute", "charlie"): [4, 1, 1],
        ("compiled cluster", "fixed_cluster"): [2, 1, 1],
    }


def test_launches_need_no_timing(record, twin):
    name = f"launches{twin}/direct"
    assert shapes(record(name, "--timing", "none").kernels) == shapes(record(name).kernels)


def test_default_streams(record, twin):
    trace = record(f"launches{twin}/default_streams")
    trace.assert_exact()
    stream = {kernel["call"]: kernel["stream"] for kernel in trace.kernels}
    assert stream["null stream"] == stream["per-thread stream" if twin else "legacy stream"]
    distinct = ["legacy stream", "per-thread stream", "another thread's stream"]
    assert len({stream[name] for name in distinct}) == 3


def test_a_refused_launch_is_a_problem_and_is_not_counted(record, twin):
    trace = record(f"launches{twin}/refused")
    trace.assert_exact()
    assert trace.problems == {"refused"}
    assert "bravo" in trace.message("refused")


def test_a_failed_capture_names_the_call_that_broke_it(record, twin):
    trace = record(f"launches{twin}/failed_capture")
    trace.assert_exact()
    assert "waits while captured" in trace.message("capture_failed")
    assert "blameless" not in trace.message("capture_failed")


def summary(call):
    """The bytes that a call moved, in which directions, and why it waited."""
    moved = [step for step in call["steps"] if step["kind"] != "sync"]
    waits = [step["cause"] for step in call["steps"] if step["kind"] == "sync"]
    return sum(step["bytes"] for step in moved), {step.get("direction") for step in moved}, waits


def acceptable(name):
    """The summaries that are right for a range named "SHAPE sync|async FROM TO"."""
    shape, mode, source, target = name.split()
    ends = ["device" if memory == "device" else "host" for memory in (source, target)]
    if ends == ["device", "device"]:
        waits = [[]]
    elif shape == "batch":
        waits = [["copy"] if source == "pageable" else []]
    elif mode == "sync" or "device" not in ends or target == "pageable":
        waits = [["copy"]]
    else:
        waits = [[]]
    return [(BYTES, {"_to_".join(ends)}, wait) for wait in waits]


@pytest.mark.parametrize(("scenario", "count"), [("copies", 99), ("batches", 10), ("arrays", 7)])
def test_copies(record, twin, scenario, count):
    trace = record(f"transfers{twin}/{scenario}")
    found = {call["name"]: summary(call) for call in trace.report["calls"]}
    wrong = [f"{name}: {found[name]}" for name in found if found[name] not in acceptable(name)]
    assert not wrong, "\n".join(wrong)
    assert len(found) == count, list(found)
    assert trace.report["totals"]["kernels"] == 0
    assert trace.report["complete"]


def test_peer_copies(record, twin):
    calls = record(f"transfers{twin}/peers").report["calls"]
    assert [call["name"] for call in calls] == ["1d sync", "1d async", "3d sync", "3d async"]
    for call in calls:
        # With one GPU, the runtime is free to make it a plain copy.
        assert summary(call) in [(BYTES, {"peer"}, []), (BYTES, {"device_to_device"}, [])]


@pytest.mark.parametrize("timing", ["kernels", "all"])
def test_memsets(record, twin, timing):
    trace = record(f"transfers{twin}/memsets", "--timing", timing)
    calls = trace.report["calls"]
    found = {call["name"]: (steps(call), call["steps"][0]["bytes"]) for call in calls}
    assert found == dict.fromkeys(found, (["memset"], BYTES))
    assert len(found) == trace.report["totals"]["memsets"] == 16
    assert {call["steps"][0]["time_ns"] is not None for call in calls} == {timing == "all"}
    assert trace.report["totals"]["kernels"] == 0


def test_host_waits(record, twin):
    trace = record(f"transfers{twin}/waits")
    trace.assert_exact()
    found = {
        call["name"]: [step.get("cause") or step["kind"] for step in call["steps"][1:]]
        for call in trace.report["calls"]
    }
    assert found.pop("pageable read-back") in (["copy", "stream"], ["copy", "copy"])
    assert found == {
        "stream": ["stream"],
        "event": ["event"],
        "device": ["context"],
        "context": ["context"],
        "pinned read-back": ["copy", "stream"],
        "free": ["free"],
        "free pinned": ["free"],
        "free nothing": [],
        "wait on the GPU": [],
        "query": [],
        "free in stream order": [],
    }
