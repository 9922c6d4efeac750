"""Under pytest, each test is the path of its calls."""

import json
import sys

import pytest

TESTS = ["waits", "scaled", "never_waits[sine]", "never_waits[cosine]", "waits_first"]


def record(desk, flags, *options, **variables):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--rootdir", desk.programs]
    tests = options if "::" in options[0] else [*options, desk.programs / "suite.py"]
    desk.record(*command, *tests, flags=flags, **variables)


def check(desk, *options, status=0):
    return desk.launchtrace("check", "--snapshot", "s.snap", *options, "t.ltrace", status=status)


@pytest.mark.parametrize("flags", [[], ["--stacks"]], ids=["plain", "stacks"])
def test_one_snapshot_holds_under_any_workers_and_order(desk, flags):
    record(desk, flags, "-n", "2")
    paths = {call["path"][0] for call in desk.show()["calls"]}
    assert paths == {"(fixtures)", *(f"suite.py::test_{name}" for name in TESTS)}
    check(desk, "--update")
    backwards = [f"{desk.programs}/suite.py::test_{name}" for name in reversed(TESTS)]
    for options in (["-n", "0"], ["-n", "3"], backwards):
        record(desk, flags, *options)
        check(desk)
    record(desk, flags, "-k", "scaled")
    check(desk, "--subset")

    record(desk, flags, "-n", "2", REGRESS="1")
    failures = json.loads(check(desk, "--json", status=1).stdout)["failures"]
    assert {failure["call"].split(" › ")[0] for failure in failures} == {"suite.py::test_scaled"}
    if flags:
        lines = (desk.programs / "suite.py").read_text().splitlines()
        assert '"absolute"' in lines[failures[0]["sources"][0]["line"] - 1]


def record_elusive(desk, *options):
    """Gives the path of each call, which is named after its kernel."""
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--rootdir", desk.programs]
    suite = desk.programs / "elusive.py"
    desk.record(*command, *options, suite, flags=[], SCRIPT=str(desk.script))
    return {call["name"]: call["path"] for call in desk.show()["calls"]}


def test_a_test_is_named_whatever_its_id_environment_or_process(desk):
    paths = record_elusive(desk)
    long_a, long_b = (paths.pop(f"long_{letter}")[0] for letter in "ab")
    assert long_a != long_b
    assert all(path.startswith("elusive.py::test_long[xxx") for path in (long_a, long_b))
    assert paths == {
        "grouped": ["elusive.py::test_grouped"],
        "cleared": ["elusive.py::test_cleared[cleared]"],
        "cleared_again": ["elusive.py::test_cleared[cleared_again]"],
        "python_child": ["elusive.py::test_python_child"],
        "native_child": ["elusive.py::test_native_child"],
    }
    check(desk, "--update")
    record_elusive(desk, "-n", "2", "--dist", "loadgroup")
    check(desk)


def test_the_test_that_runs_launchtrace_is_no_path(desk):
    desk.record(sys.executable, desk.programs / "places.py")
    assert all(call["path"] == [] for call in desk.show()["calls"])
