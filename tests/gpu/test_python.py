"""PyTorch, JAX and pytest, with no change to the program."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import execute, launchtrace, launchtrace_path

CASES = Path(__file__).parent / "cases"


def model(scenario):
    return [sys.executable, CASES / "models.py", scenario]


def line_of(file, text):
    [number] = [
        n for n, line in enumerate((CASES / file).read_text().splitlines(), 1) if text in line
    ]
    return number


@pytest.mark.parametrize("scenario", ["train", "decode"])
def test_the_operator_of_every_kernel_is_the_one_that_torch_profiler_gives(record, scenario):
    with ThreadPoolExecutor() as pool:
        profiled = pool.submit(execute, [*model(scenario), "--profiler"])
        trace = record(model(scenario), "--stacks")
    expected = [row["operator"] for row in profiled.result().printed[0]["kernels"]]
    assert len(expected) > 300
    assert [[*kernel["path"], kernel["call"]][0] for kernel in trace.kernels] == expected


def test_a_decode_loop_gives_its_turn_and_the_lines_that_wait(record):
    trace = record(model("decode"), "--stacks")
    [loop] = trace.report["loops"]
    assert (loop["turns"], loop["syncs"]) == (12, 2)
    screen = "\n".join(launchtrace("show", trace.path).splitlines()[:12])
    for text in ["isnan()", "best.item()"]:
        assert f"models.py:{line_of('models.py', text)} " in screen


@pytest.mark.parametrize("flags", [[], ["--stacks"]], ids=["plain", "stacks"])
def test_backward_belongs_to_its_callers_range(record, flags):
    trace = record(model("backward"), *flags)
    for name, mode, count in [("direct", "direct", 5), ("captured", "replay", 3)]:
        call = trace.regrouped(name).call(name, mode)
        assert (call["count"], call["kernels"]) == (count, 4)


def test_each_caller_of_backward_has_its_own_kernels(record):
    trace = record(model("backward_beside_others"))
    for name in ["first", "second"]:
        assert (trace.call(name)["count"], trace.call(name)["kernels"]) == (20, 4)
    assert trace.call("bystander")["kernels"] == 1


def test_a_jitted_function_is_one_call(record):
    environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    trace = record([sys.executable, CASES / "jitted.py"], env=environment)
    for name in ["jit_grow", "jit_smooth"]:
        assert sum(call["count"] for call in trace.calls(name)) == 4


def test_one_snapshot_holds_for_any_workers_and_a_regression_names_its_line(record, tmp_path):
    def run(workers, **variables):
        options = ["-p", "no:cacheprovider", "-c", "/dev/null", "--rootdir", CASES, "-n", workers]
        command = [sys.executable, "-m", "pytest", *options, CASES / "suite.py"]
        return record(command, "--stacks", env=variables).path

    with ThreadPoolExecutor() as pool:
        changed = pool.submit(run, "0", REGRESS="1")
        first, *others = pool.map(run, ["2", "0", "3"])
    check = ["check", "--snapshot", tmp_path / "s.snap"]
    launchtrace(*check, "--update", first)
    for path in others:
        launchtrace(*check, path)
    outcome = execute([launchtrace_path(), *check, "--json", changed.result()])
    outcome.expect(1)
    failure, *others = json.loads(outcome.stdout)["failures"]
    assert [other["call"] for other in others] in ([], ["suite.py::test_scaled"])
    assert failure["call"] == "suite.py::test_scaled › aten::abs"
    assert failure["sources"][0]["line"] == line_of("suite.py", "scaled.abs()")
