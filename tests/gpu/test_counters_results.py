"""Every program of this suite computes and launches the same with `--counters` as without."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import NVCC, ROOT, built, case, execute, output, scenarios, shapes, together

# Only one process can have a GPU's counters.
pytestmark = pytest.mark.alone

CASES = Path(__file__).parent / "cases"
# Each process pays a second for the counters, so a program's scenarios run in one. A program that
# is not named here runs all of them.
ARGUMENTS = {
    "blocking": ["streams_and_graphs"],
    "blocking_copies": ["memsets"],
    "capturable": ["radix_sort"],
    "counters": ["shapes", "many", "replays"],
    "endings": ["many_kernels", "by_device_fault"],
    "long_loops": ["while", "100", "80"],
    "planted": ["no"],
    "processes": ["fork_after_cuda", "sixty_four_threads", "device_reset", "several_contexts"],
    "ranges": ["every_kind", "nested", "unbalanced", "ended_on_another_thread", "unmarked"],
    "spans": ["memset"],
}
PROGRAMS = [
    *sorted(path.stem for path in CASES.glob("*.cu") if path.stem != "device_kernels"),
    # Run in one process, these can hang the driver, with no tracer too.
    *scenarios("device_kernels"),
    "launches-per-thread",
    "transfers-per-thread",
]
# What the cases print of their results, beside process ids and times.
RESULTS = ["executed", "ran", "call", "result", "digest"]


def results(outcome):
    return outcome.status, [[line.get(key) for key in RESULTS] for line in outcome.printed]


def calls(trace):
    return sorted(
        (c["name"], c["mode"], c["count"], repr(shapes(c["steps"]))) for c in trace.report["calls"]
    )


def with_and_without(record, command, status=0, env=None):
    with ThreadPoolExecutor() as pool:
        counted, plain = pool.map(
            lambda flag: record(command, flag, status=status, env=env), ["--counters", "-q"]
        )
    assert results(counted.outcome) == results(plain.outcome)
    assert "no counters:" not in counted.outcome.stderr
    assert counted.report["complete"] == plain.report["complete"]
    return counted, plain


def is_measured(trace):
    return any(step["counters"] for call in trace.report["calls"] for step in call["steps"])


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_case(record, program):
    command = case(program) if "/" in program else together(program, ARGUMENTS.get(program, []))
    counted, plain = with_and_without(record, command, status=7 if program == "endings" else 0)
    assert calls(counted) == calls(plain)


@pytest.mark.parametrize("name", ["sorts", "sorts-unmarked", "sorts-newcub"])
def test_the_sorts(record, name):
    command = [built(f"samples/{name}"), "--repeat", "3"]
    counted, plain = with_and_without(record, command)
    assert (counted.outcome.stdout, calls(counted)) == (execute(command).stdout, calls(plain))
    assert is_measured(counted)


@pytest.mark.parametrize("name", ["segsort", "segsort-unmarked"])
def test_the_segmented_sorts(record, name):
    # It checks each result against a sort on the CPU, and fails if one differs.
    options = ["--mode", "both", "--workload", "uniform,few", "--overflow", "device"]
    command = [built(f"samples/{name}"), *options, "--repeat", "3"]
    counted, plain = with_and_without(record, command)
    assert calls(counted) == calls(plain)
    assert is_measured(counted)


def test_the_policies(record, tmp_path):
    program = tmp_path / "policies-after"
    output(
        ["make", "-C", ROOT / "samples/policies", f"NVCC={NVCC}", f"OUT_DIR={tmp_path}", program]
    )
    counted, plain = with_and_without(record, [program])
    assert (counted.outcome.stdout, calls(counted)) == (plain.outcome.stdout, calls(plain))


def test_a_replayed_pytorch_sort(record):
    # It fails unless the replayed sort gives what the direct one does.
    trace = record([sys.executable, CASES / "pytorch.py", "sort"], "--counters")
    assert (trace.report["complete"], trace.problems) == (True, set())
    assert any(call["graph_counters"] for call in trace.report["calls"])


@pytest.mark.parametrize(
    "arguments",
    [["models.py", "train", "decode", "backward", "--digest"], ["jitted.py"]],
    ids=["pytorch", "jax"],
)
def test_a_python_program(record, arguments):
    script, *rest = arguments
    # XLA would otherwise time its candidates, and could choose others in each run.
    variables = {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "XLA_FLAGS": "--xla_gpu_autotune_level=0",
    }
    command = [sys.executable, CASES / script, *rest]
    counted, plain = with_and_without(record, command, env=variables)
    assert counted.outcome.printed[0]["digest"]
    assert counted.report["totals"]["kernels"] == plain.report["totals"]["kernels"]
    assert is_measured(counted)


def test_the_pytest_suite(record):
    options = ["-p", "no:cacheprovider", "-c", "/dev/null", "--rootdir", CASES]
    command = [sys.executable, "-m", "pytest", *options, CASES / "suite.py"]
    counted, plain = with_and_without(record, command)
    assert calls(counted) == calls(plain)
