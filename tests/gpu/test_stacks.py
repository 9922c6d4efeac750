"""With --stacks, a build that marks nothing gives the calls of the build that does."""

import pytest
from harness import ROOT, built, shapes, steps


def essentials(call):
    return call["count"], shapes(call["steps"])


def assert_points_at(call, file, text):
    """The call's line is in the statement that starts at `text`, which may wrap or be wrapped."""
    lines = (ROOT / file).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    assert call["source"]["file"].endswith(file.rpartition("/")[2]), call["source"]
    assert number - 1 <= call["source"]["line"] <= number + 2


@pytest.mark.parametrize(("mode", "count"), [("direct", 5), ("replay", 15)])
@pytest.mark.parametrize("name", ["cub::DeviceRadixSort", "cub::DeviceMergeSort"])
def test_sorts(record, name, mode, count):
    marked = record([built("samples/sorts"), "--repeat", "5"])
    unmarked = record([built("samples/sorts-unmarked"), "--repeat", "5"], "--stacks")
    call = unmarked.call(name, mode)
    assert (call["found_by"], call["count"]) == ("stack", count)
    assert essentials(call) == essentials(marked.calls(name, mode)[0])
    assert_points_at(call, "samples/sorts/sorts.cu", f"{name}::SortKeys(p.temp")


def test_thrust(record):
    trace = record([built("samples/sorts-unmarked"), "--repeat", "5"], "--stacks")
    call = trace.call("thrust::sort")
    assert call["count"] == 5
    assert_points_at(call, "samples/sorts/sorts.cu", "thrust::sort(keys")


def segsorts(record, options):
    arguments = [*options.split(), "--repeat", "5", "--no-wait"]
    marked = record([built("samples/segsort"), *arguments])
    return marked, record([built("samples/segsort-unmarked"), *arguments], "--stacks")


@pytest.mark.parametrize(
    ("name", "options", "modes"),
    [
        ("cub::DeviceSegmentedSort", "--backend cub --workload few", ["direct", "replay"]),
        ("cub::DeviceSegmentedSort", "--backend cub --workload uniform", ["direct"]),
        ("cub::DeviceSegmentedRadixSort", "--backend radix --workload few", ["direct", "replay"]),
    ],
    ids=["few", "many", "radix"],
)
def test_segmented_sorts(record, name, options, modes):
    marked, unmarked = segsorts(record, f"{options} --mode both")
    for mode in modes:
        assert marked.call(name, mode)["count"] == 5
        assert essentials(unmarked.call(name, mode)) == essentials(marked.call(name, mode))


@pytest.mark.parametrize(
    ("overflow", "mode"), [("device", "direct"), ("device", "replay"), ("readback", "direct")]
)
def test_lrb_by_function_name(record, overflow, mode):
    options = f"--backend lrb --workload uniform --overflow {overflow} --mode both"
    marked, unmarked = segsorts(record, options)
    call = unmarked.regrouped("lrb::sort*").call("lrb::sort_keys", mode)
    assert call["count"] == 5
    assert essentials(call) == essentials(marked.call("lrb::sort", mode))


def test_calls_from_one_line_are_told_apart_and_passes_are_not(record):
    call = record("stacks/in_a_loop", "--stacks").regrouped("library_call").call("library_call")
    assert (call["count"], steps(call)) == (5, ["alpha", "bravo", "bravo"])


@pytest.mark.parametrize("scenario", ["deep_recursion", "on_another_thread", "on_own_stack"])
def test_a_hard_stack_still_names_the_launcher(record, scenario):
    trace = record(f"stacks/{scenario}", "--stacks")
    trace.assert_exact(unmarked="launch_alpha")
    assert {call["found_by"] for call in trace.report["calls"]} == {"stack"}


def test_libraries_loaded_later_and_closed(record):
    trace = record("stacks/loaded_and_closed", "--stacks")
    assert [(kernel["call"], kernel["base_name"]) for kernel in trace.kernels] == [
        ("launch_alpha", "alpha"),
        ("plugin_one", "bravo"),
        ("plugin_two", "charlie"),
    ]
    assert_points_at(trace.call("plugin_two"), "tests/gpu/cases/plugin.cpp", "cuLaunchKernel(")


@pytest.mark.parametrize("name", ["processes/sixty_four_threads", "processes/fork_after_cuda"])
def test_stacks_change_no_count(record, name):
    record(name, "--stacks").assert_exact()
