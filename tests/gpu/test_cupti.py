"""Versions of CUPTI, other clients of it, and `doctor`."""

import os
import shutil

import pytest
from harness import built, execute, launchtrace_path, output

CASES = ["launches/direct", "children/three_deep", "updates/whole_graph"]


def cupti(version):
    return built(f"cupti/{version}/libcupti.so.{version.split('.')[0]}")


@pytest.mark.parametrize("name", [*CASES, "conditionals/if_in_loop", "conditionals/only_a_loop"])
@pytest.mark.parametrize("version", ["12.9.79", "13.0.85", "13.5.76"])
def test_version(record, version, name):
    record(name, "--cupti", cupti(version)).assert_exact()


@pytest.mark.parametrize("name", CASES)
def test_a_cupti_much_older_than_the_driver(record, name):
    record(name, "--cupti", cupti("12.4.127")).assert_exact()


def test_a_cupti_that_may_not_record_loops_says_so(record):
    trace = record("conditionals/only_a_loop", "--cupti", cupti("12.4.127"))
    assert not trace.report["complete"]
    assert any("CUDA 12.8 or later" in problem["message"] for problem in trace.report["problems"])


def beside_another_client(record, scenario):
    library = cupti("13.0.85")
    name = f"processes/client_{scenario}"
    return record(name, "--cupti", library, env={"CASE_CUPTI": str(library)}, status=None)


@pytest.mark.parametrize("order", ["before", "after"])
def test_the_program_runs_on_beside_another_client(record, order):
    trace = beside_another_client(record, f"{order}_cuda")
    assert (trace.truth.total(), trace.report["exit_status"]) == (10, 0)
    if trace.outcome.printed[0]["subscribed"] == 0:
        trace.outcome.expect(125)
        assert not trace.report["complete"]
    else:
        trace.outcome.expect(0)
        trace.assert_exact()


def test_a_client_that_was_first_is_named(record):
    assert "cupti_conflict" in beside_another_client(record, "before_cuda").problems


def test_a_later_client_is_told_that_launchtrace_was_first(record):
    # CUPTI gives the first client no sign that it has refused another.
    trace = beside_another_client(record, "asks_who")
    assert '"subscribed": 39' in trace.outcome.stdout
    assert "launchtrace" in trace.outcome.stdout
    trace.assert_exact()


def test_a_later_client_that_shuts_cupti_down_is_named(record):
    trace = beside_another_client(record, "shuts_cupti_down")
    trace.outcome.expect(0)
    assert "cupti_conflict" in trace.problems
    assert not trace.report["complete"]


def test_doctor_traces_a_kernel_without_nvcc():
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    gpu = output(query).splitlines()[0]
    path = [d for d in os.environ["PATH"].split(":") if not shutil.which("nvcc", path=d)]
    libraries = [cupti("12.9.79"), cupti("13.0.85")]
    loader_path = [*(str(lib.parent) for lib in libraries), os.environ.get("LD_LIBRARY_PATH", "")]
    variables = {"PATH": ":".join(path), "LD_LIBRARY_PATH": ":".join(filter(None, loader_path))}
    outcome = execute([launchtrace_path(), "doctor"], variables)
    outcome.expect(0)
    for expected in [gpu, *map(str, libraries), "kernel"]:
        assert expected in outcome.stdout


@pytest.mark.alone
def test_the_thorough_doctor_passes_every_case():
    outcome = execute([launchtrace_path(), "doctor", "--thorough"])
    outcome.expect(0)
    assert "not tried" not in outcome.stdout
