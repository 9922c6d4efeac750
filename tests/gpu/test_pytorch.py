"""PyTorch, traced without any flag."""

import sys
from pathlib import Path

from harness import shapes


def script(scenario):
    return [sys.executable, Path(__file__).parent / "cases/pytorch.py", scenario]


def test_torch_sort_direct_and_from_a_graph(record):
    trace = record(script("sort"))
    direct = [kernel for kernel in trace.kernels if kernel["mode"] == "direct"]
    replayed = [kernel for kernel in trace.kernels if kernel["mode"] == "replay"]
    one_sort = direct[: len(replayed) // 3]
    assert any("RadixSort" in kernel["base_name"] for kernel in one_sort)
    assert shapes(replayed) == shapes(one_sort) * 3
    totals = trace.report["totals"]
    assert (totals["graph_launches"], totals["confirmed"]) == (3, totals["kernels"])
    assert trace.report["complete"], trace.report["problems"]


def test_multiprocessing(record):
    trace = record(script("workers"))
    assert trace.report["totals"]["kernels"] == 16
    assert len({process["pid"] for process in trace.report["processes"]}) == 4
    assert trace.report["complete"], trace.report["problems"]


def test_the_ranges_of_nccl_close(record):
    trace = record(script("collective"), env={"NCCL_SOCKET_IFNAME": "lo"})
    afterwards = trace.call("afterwards")
    assert (afterwards["path"], afterwards["kernels"]) == ([], 4)
    assert trace.problems == set()


def test_the_program_runs_on_beside_torch_profiler(record):
    assert record(script("profiled")).report["totals"]["kernels"] == 12


def test_torch_profiler_names_the_conflict(record):
    assert "MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED" in record(script("profiled")).outcome.stderr


def test_a_failure_for_want_of_torch_profiler_is_explained(record):
    outcome = record(script("needs_profiler"), status=1).outcome
    assert "uses torch.profiler, that is the likely cause" in outcome.stderr
