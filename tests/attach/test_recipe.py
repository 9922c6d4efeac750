"""The recipe of docs/ci.md with real CMake, Catch2 and GoogleTest, on the stand-in driver."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
LAUNCHTRACE = TARGET / "debug/launchtrace"
STAND_IN = TARGET / "tmp/standin"
# What each of the project's GPU tests is listed as.
TESTS = {
    "by_target": "plain by_target",
    "by_file": "plain by_file work.h",
    "by_env": "plain by_env",
    "by_script": "plain by_script",
    "old_style": "plain old_style",
    "by_output": "plain by_output",
    "Sort.Keys": "google Sort.Keys",
    "Radix_Sort.many_pairs": "google Radix_Sort.many_pairs",
    "sorts keys": "catch sorts keys",
    "sorts pairs, stably": "catch sorts pairs, stably",
    "/gpu/sort/small": "catch /gpu/sort/small",
    "/gpu/scan/small": "catch /gpu/scan/small",
}


def run(command, status=0, **variables):
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def build(place, *options, target="all"):
    """Builds a checkout of the project, with no driver on the library path."""
    for part in ("attach/project", "standin/programs"):
        shutil.copytree(ROOT / "tests" / part, place / part)
    headers = ROOT / "target/test-tools/headers/13.0"
    settings = [f"-DSTAND_IN={STAND_IN}", f"-DHEADERS={headers}", *options]
    run(["cmake", "-S", place / "attach/project", "-B", place / "build", *settings])
    run(["cmake", "--build", place / "build", "--parallel", "2", "--target", target])
    return place / "build"


def check(snapshot, directory, *options, ctest=("-j4",), status=0, regress=""):
    tracer = ["--cupti", STAND_IN / "cupti/libcupti.so.13"]
    command = [LAUNCHTRACE, "check", "--snapshot", snapshot, *tracer, *options]
    return run(
        [*command, "--", "ctest", "--test-dir", directory, *ctest],
        status,
        LD_LIBRARY_PATH=str(STAND_IN / "driver"),
        REGRESS=regress,
    )


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    run(["make", "-C", ROOT / "tests/standin", f"BUILD={STAND_IN}"])
    return build(tmp_path_factory.mktemp("checkout"))


@pytest.fixture(scope="module")
def snapshot(directory):
    path = directory.parent / "launches.snap"
    check(path, directory, "--by-test", "--update")
    return path


def test_every_test_has_its_section_and_no_path_is_in_the_file(snapshot):
    lines = snapshot.read_text().splitlines()
    listed = [line.removeprefix("program ") for line in lines if line.startswith("program ")]
    assert listed == sorted(TESTS.values())
    assert all("/" not in line for line in lines if not line.startswith("program catch /gpu/"))


def test_any_order_and_parallelism_pass(snapshot, directory):
    for options in (["-j1"], ["-j8", "--schedule-random"]):
        assert "12 calls checked" in check(snapshot, directory, ctest=options)


@pytest.mark.parametrize("test", TESTS)
def test_a_regression_fails_its_own_test(snapshot, directory, tmp_path, test):
    junit, report = tmp_path / "launches.xml", tmp_path / "launches.json"
    files = ["--junit", junit, "--json", "--report", report]
    assert "100% tests passed" in check(snapshot, directory, *files, status=1, regress=test)
    failures = json.loads(report.read_text())["failures"]
    assert [failure["program"] for failure in failures] == [TESTS[test]]
    suites = ElementTree.parse(junit).getroot()
    assert [suite.get("name") for suite in suites if suite.get("failures") != "0"] == [TESTS[test]]


def test_one_test_can_be_run_and_updated_alone(snapshot, directory, tmp_path):
    copy, one = shutil.copy(snapshot, tmp_path), ["-R", "Sort.Keys"]
    assert "the call was not made" in check(copy, directory, ctest=one, status=1)
    check(copy, directory, "--subset", ctest=one)
    check(copy, directory, "--subset", ctest=one, status=1, regress="Sort.Keys")
    said = check(copy, directory, "--subset", "--update", ctest=one, regress="Sort.Keys")
    assert "changed: sort, in google Sort.Keys" in said
    check(copy, directory, regress="Sort.Keys")


def test_another_checkout_passes(snapshot, tmp_path):
    elsewhere = build(tmp_path / "another place", target="plain")
    assert "6 calls checked" in check(snapshot, elsewhere, "--subset", ctest=["-R", "^by_|^old_"])


def test_a_test_launcher_does_not_break_a_build_with_no_driver(directory, tmp_path):
    launcher = f"-DCMAKE_TEST_LAUNCHER={LAUNCHTRACE};check;--snapshot;{tmp_path}/{{test}}.snap;--"
    listed = run(["ctest", "-N", "--test-dir", build(tmp_path, launcher, target="google")])
    assert "Radix_Sort.many_pairs" in listed


def test_tests_named_like_paths_get_a_file_each(directory, tmp_path):
    cupti = STAND_IN / "cupti/libcupti.so.13"
    options = ["--cupti", cupti, "--snapshot", tmp_path / "{test}.snap", "--update"]
    for case in ("/gpu/sort/small", "/gpu/scan/small"):
        command = [LAUNCHTRACE, "check", *options, "--", directory / "catch", case]
        run(command, LD_LIBRARY_PATH=str(STAND_IN / "driver"))
    names = sorted(path.name.split(".")[1] for path in tmp_path.glob("*.snap"))
    assert names == ["_gpu_scan_small", "_gpu_sort_small"]


@pytest.mark.parametrize("program", ["google", "catch"])
def test_with_stacks_each_case_is_the_path_of_its_calls(directory, tmp_path, program):
    trace, cupti = tmp_path / "t.ltrace", STAND_IN / "cupti/libcupti.so.13"
    command = [LAUNCHTRACE, "--stacks", "--cupti", cupti, "-o", trace, "--", directory / program]
    run(command, LD_LIBRARY_PATH=str(STAND_IN / "driver"))
    calls = json.loads(run([LAUNCHTRACE, "show", trace, "--json"]))["calls"]
    cases = [name for name, listed in TESTS.items() if listed.startswith(program)]
    assert [(call["path"], call["name"]) for call in calls] == [([case], "sort") for case in cases]
