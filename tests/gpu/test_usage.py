"""Allocations, loads and graph work, against the program's own count and against nsys."""

import re
import sys
from pathlib import Path

import pytest
from harness import NVCC, built, launchtrace, output
from overhead import nsys

HERE = Path(__file__).parent
MIB = 1 << 20
NSYS_ALLOCATIONS = """
    SELECT count(*), sum(bytes) FROM CUDA_GPU_MEMORY_USAGE_EVENTS
    JOIN ENUM_CUDA_MEM_KIND ON id = memKind
    WHERE memoryOperationType = 0 AND label = 'Device'
"""


def size(used):
    return used["count"], used["bytes"]


@pytest.mark.parametrize("flags", [[], ["--timing", "none"], ["--stacks"]])
def test_every_kind_of_memory_has_its_bytes(record, flags):
    trace = record("usage/every_kind", *flags)
    asked = [line for line in trace.outcome.printed if "memory" in line]
    assert len(asked) == 9
    for line in asked:
        call = trace.call(line["call"])
        assert size(call["allocations"]) == size(call["frees"]) == (1, line["bytes"])
        assert call["allocations"]["memory"] == [line["memory"]]
        assert call["allocations"]["total"]["count"] == call["count"] == 4
    assert size(trace.call("managed")["prefetches"]) == (1, MIB)


def test_a_captured_allocation_belongs_to_each_replay(record):
    trace = record("usage/in_a_graph")
    assert size(trace.call("scratch", "replay")["allocations"]["total"]) == (4, 28 * MIB)


def test_thrusts_temporary_storage_is_what_nsys_sees(record, tmp_path):
    command, report = [built("gpu/usage"), "thrust_sort"], tmp_path / "sort.nsys-rep"
    output([*nsys.profile(report), "--cuda-memory-usage=true", *command])
    trace = record(command)
    [theirs] = nsys.query(report, NSYS_ALLOCATIONS)
    assert size(trace.report["usage"]["allocations"]) == theirs
    [sort] = [call for call in trace.report["calls"] if call["count"] == 4]
    assert 4 * sort["before"]["allocations"]["bytes"] + 16 * MIB == theirs[1]


def test_a_training_step_allocates_what_pytorch_counts(record):
    trace = record([sys.executable, HERE / "cases/training.py"])
    usual = max(trace.calls("step"), key=lambda call: call["count"])
    assert size(usual["allocations"]) == size(trace.outcome.printed[-1])


def test_loads_and_graph_work_are_counted_and_timed(record):
    trace = record([built("gpu/usage"), "compiling", "rebuilding"])
    for name in ["library", "module"]:
        assert trace.call(name)["loads"]["count"] == 1
        assert trace.call(name)["loads"]["host_ns"] > 0
    rebuild, update = trace.call("rebuild"), trace.call("update")
    assert [rebuild[key]["count"] for key in ["captures", "instantiations"]] == [1, 1]
    assert [update[key]["count"] for key in ["captures", "updates"]] == [1, 1]
    assert rebuild["updates"] is update["instantiations"] is None


def test_a_call_into_a_library_is_one_call_at_the_users_line(record, tmp_path):
    program = tmp_path / "solver"
    libraries = ["-lcublas", "-lcusparse", "-lcusolver", "-lcufft", "-lcurand"]
    output([NVCC, "-g", "-arch=native", HERE / "libraries/solver.cu", "-o", program, *libraries])
    trace = record([program], "--stacks")
    counts = {"cusparseSpMV": 6, "cublasDdot": 12, "cufftXtExec": 6, "cusolverDnDgetrf": 6}
    for name, count in counts.items():
        assert trace.call(name)["count"] == count
        assert trace.call(name)["source"]["file"].endswith("solver.cu")
    assert sum(call["count"] for call in trace.calls("curandGenerateUniformDouble")) == 6
    assert re.search("A loop of 6 turns.*in 5 calls", launchtrace("show", trace.path))
