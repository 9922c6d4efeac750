"""Conditional bodies are exact up to the limit, marked past it, and never fault the GPU."""

import pytest
from harness import built, execute

BODY = 50
LIMIT = 5_500_000

pytestmark = pytest.mark.alone


def loops(kind, *numbers):
    return [built("gpu/long_loops"), kind, *map(str, numbers)]


def assert_exact(trace, kernels):
    assert trace.outcome.printed[0]["ran"] == trace.report["totals"]["kernels"] == kernels
    assert trace.report["complete"], trace.report["problems"]


def assert_marked(trace, kernels):
    assert trace.outcome.printed[0]["ran"] == kernels
    assert not trace.report["complete"]
    assert "--body-kernels" in trace.message("conditional_unknown")
    assert "device_fault" not in trace.problems


@pytest.mark.parametrize(
    ("kind", "launches", "iterations"),
    [("while", 100, 80), ("if", 8000, 1), ("switch", 8000, 1), ("while", 10, 10_000)],
)
def test_exact(record, kind, launches, iterations):
    assert_exact(record(loops(kind, launches, iterations), "-q"), launches * iterations * BODY)


def test_past_the_default_limit(record):
    assert_marked(record(loops("while", 1, LIMIT // BODY + 1), "-q"), LIMIT + BODY)


@pytest.mark.parametrize("cupti", ["12.9.79", "13.0.85", "13.5.76"])
def test_the_limit_is_exact_to_one_kernel(record, cupti):
    def within(limit):
        flags = ["--body-kernels", str(limit), "--cupti", built(f"cupti/{cupti}")]
        return record(loops("while", 2, 10), *flags)

    assert_exact(within(1000), 1000)
    assert_marked(within(999), 1000)


def test_a_program_that_goes_on_past_the_limit_is_not_faulted(record):
    # This is four times what the buffer holds, and CUPTI 13.0 faults the GPU at twice.
    flags = ["-q", "--body-kernels", "1000", "--cupti", built("cupti/13.0.85")]
    assert_marked(record(loops("while", 700, 40), *flags), 1_400_000)


def test_a_long_launch_without_timing_is_not_faulted(record):
    trace = record(loops("while", 1, 20_000), "--timing", "none")
    assert trace.outcome.printed[0]["ran"] == 1_000_000


def test_a_later_cupti_is_chosen_so_that_a_long_launch_is_not_faulted(record):
    later = {"CUDA_PATH": str(built("cupti/13.5.76/toolkit"))}
    trace = record(loops("while", 1, 20_000), "-q", "--body-kernels", "1000", env=later)
    assert_marked(trace, 1_000_000)


@pytest.mark.parametrize("cupti", ["12.9.79", "13.0.85", "13.5.76"])
def test_a_loop_that_cupti_has_no_memory_for_is_not_complete(record, cupti):
    trace = record(loops("while", 1, 20, 12), "--cupti", built(f"cupti/{cupti}"))
    assert trace.outcome.printed[0]["ran"] == 1000
    assert not trace.report["complete"]
    assert "no memory" in trace.message("conditional_unknown")


def test_the_buffer_takes_a_hundredth_of_the_free_memory(record):
    assert_exact(record(loops("while", 1, 20, 2048, 2000)), 1000)
    trace = record(loops("while", 1, 20, 2048, 2040), status=99)
    assert "tracing may have made an allocation fail" in trace.message("environment")


def test_a_launch_that_overruns_an_older_cupti_is_explained(record):
    # Nothing can take the timing off a launch that has begun.
    flags = ["-q", "--body-kernels", "1000", "--cupti", built("cupti/13.0.85")]
    trace = record(loops("while", 1, 20_000), *flags, status=99)
    assert "likely cause of the GPU's fault" in trace.outcome.stderr


def test_the_buffer_costs_what_is_stated(record):
    command = loops("while", 1, 1)
    untraced = execute(command).printed[0]["mebibytes"]
    for flags, stated in [
        ([], 256),
        (["--body-kernels", "40000000"], 1836),
        (["--timing", "none"], 14),
    ]:
        trace = record(command, *flags)
        assert abs(trace.outcome.printed[0]["mebibytes"] - untraced - stated) <= 4
        assert trace.report["complete"] == ("none" not in flags)
