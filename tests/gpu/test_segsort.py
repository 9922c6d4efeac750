"""The segmented sorts, and occupancy."""

import pytest
from harness import built, kernels_of, output, shapes, steps

CUB, RADIX, LRB = "cub::DeviceSegmentedSort", "cub::DeviceSegmentedRadixSort", "lrb::sort"
BINNING = ["memset", "count_kernel", "prefix_kernel", "scatter_kernel"]
TIERS = ["tier_kernel"] * 3


def segsort(record, backend, workload, *options):
    chosen = ["--backend", backend, "--workload", workload, *options]
    return record([built("samples/segsort"), *chosen, "--mode", "both", "--repeat", "3"])


def assert_captures_alike(trace, name):
    direct, replay = trace.call(name, "direct"), trace.call(name, "replay")
    assert (direct["count"], replay["count"]) == (3, 3)
    assert shapes(direct["steps"]) == shapes(replay["steps"])
    assert (trace.report["complete"], trace.problems) == (True, set())
    return direct


def test_the_sample_sorts_its_edge_cases():
    assert "FAILED" not in output([built("samples/segsort"), "--self-test"])


def test_cub_sorts_few_segments_in_one_kernel(record):
    call = assert_captures_alike(segsort(record, "cub", "few"), CUB)
    assert [step["kind"] for step in call["steps"]] == ["kernel"]
    assert call["path"] == ["few"]


def test_cub_partitions_many_segments_and_waits(record):
    call = segsort(record, "cub", "skewed").call(CUB, "direct")
    kinds = [step["kind"] for step in call["steps"]]
    assert kinds == ["kernel", "kernel", "copy", "sync", "kernel", "kernel"]
    assert (call["steps"][2]["direction"], call["steps"][2]["bytes"]) == ("device_to_host", 8)
    assert call["count"] == 3


def test_the_capture_that_cub_breaks_is_named(record):
    trace = segsort(record, "cub", "skewed")
    assert CUB in trace.message("capture_failed")
    assert trace.calls(CUB, "replay") == []


def test_the_segmented_radix_sort_makes_six_passes(record):
    call = assert_captures_alike(segsort(record, "radix", "few"), RADIX)
    assert sorted(step["block"][0] for step in call["steps"]) == [192] * 2 + [384] * 4


def test_the_lrb_tiers_have_three_names(record):
    call = assert_captures_alike(segsort(record, "lrb", "large", "--overflow", "device"), LRB)
    assert steps(call) == [*BINNING, "overflow_kernel", *TIERS]
    assert len({step["name"] for step in call["steps"][-3:]}) == 3
    assert call["steps"][4]["cooperative"]


def test_the_lrb_read_back_is_a_wait_and_breaks_a_capture(record):
    trace = segsort(record, "lrb", "uniform", "--overflow", "readback")
    assert steps(trace.call(LRB, "direct")) == [*BINNING, "copy", "sync", *TIERS]
    assert LRB in trace.message("capture_failed")


def test_a_grid_of_two_waves_shows_as_two_waves(record):
    grids = ["--warp-grid", "waves:2", "--small-grid", "waves:2", "--large-grid", "waves:2"]
    call = segsort(record, "lrb", "few", *grids).call(LRB, "direct")
    assert [step["waves"] for step in call["steps"][-3:]] == [2, 2, 2]


@pytest.mark.parametrize("timing", ["kernels", "none"])
def test_blocks_per_sm_equals_the_runtime(record, timing):
    trace = record("occupancy/sweep", "--timing", timing)
    found = {call["name"]: kernels_of(call)[0] for call in trace.report["calls"]}
    launches = [line for line in trace.outcome.printed if "call" in line]
    assert len(launches) >= 200
    wrong = [
        f"{launch}: {key} is {found[launch['call']][key]}"
        for launch in launches
        for key in ["registers", "shared_static", "shared_dynamic", "blocks_per_sm"]
        if found[launch["call"]][key] != launch[key]
    ]
    assert not wrong, "\n".join([f"{len(wrong)} wrong in {len(launches)} launches", *wrong[:10]])
