"""`launchtrace check` on the CMake sample, which is built here with cmake, ninja and nvcc."""

import fcntl
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import ROOT, attaching_variables, execute, launchtrace_path, output, started

SAMPLE = ROOT / "samples/ctest"
SELECT_RULES = SAMPLE / "rules/select.toml"
CUB_RULES = SAMPLE / "rules/segmented_radix_sort.toml"
ONLY = ["--only", "cub::*", "--only", "radix_select::*"]
GPU_TESTS = 7
BUILD_SECONDS = 300
# CUDA starts sooner with one queue, and starting it is most of these tests' time.
QUICK = {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}


def check(*arguments, env=None):
    return execute([launchtrace_path(), "check", *arguments], QUICK | (env or {}))


def ctest(directory):
    return ["ctest", "--test-dir", directory, "-j8", "--output-on-failure", "--no-tests=error"]


def assert_passes(directory, env=None):
    outcome = execute(ctest(directory), QUICK | (env or {}))
    assert outcome.status == 0, outcome.describe(6000)
    assert f"out of {GPU_TESTS + 1}" in outcome.stdout


def texts(directory):
    return {path.name: path.read_text() for path in sorted(directory.glob("*.snap"))}


class Project:
    """Two builds of the sample, and several ways to run their tests, each in its own directory."""

    def __init__(self, root):
        self.root = root
        self.first, self.second = root / "first", root / "another/place"
        self.results = root / "results"
        self.snapshots = self.results / "snapshots"

    def prepare(self):
        query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
        own = output(query).split()[0].replace(".", "")
        other = "75" if own == "80" else "80"
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.build, [self.first, self.second], [own, f"{other};{own}"]))

        traces = self.results / "traces/{test}.ltrace"
        self.way("plain", self.first)
        self.way("update", self.first, ["--update", "-o", traces])
        self.way("checked", self.first, ["--timing", "none"])
        self.way("counted", self.first, ["--counters"])
        self.way("rebuilt", self.second, [])
        launcher = [launchtrace_path(), "check", "--snapshot", self.snapshots / "{test}.snap"]
        launcher += [*ONLY, "--allow-no-gpu", "--junit", self.root / "junit/{test}.xml", "--"]
        self.way("launcher", self.first, launcher=launcher)
        assert_passes(self.root / "update")

    def build(self, directory, targets):
        options = ["-G", "Ninja", f"-DCMAKE_CUDA_ARCHITECTURES={targets}"]
        if "NVCC" in os.environ:
            options.append(f"-DCMAKE_CUDA_COMPILER={os.environ['NVCC']}")
        configure = ["cmake", "-S", SAMPLE, "-B", directory, *options]
        for command in (configure, ["cmake", "--build", directory]):
            with started(command, {}) as process:
                printed = "".join(process.communicate(timeout=BUILD_SECONDS))
            assert process.returncode == 0, printed[-4000:]

    def way(self, name, build, arguments=None, launcher=()):
        """Configures `build` anew, and sets its list of tests aside."""
        settings = {
            "LAUNCHTRACE": "" if arguments is None else launchtrace_path().resolve(),
            "LAUNCHTRACE_ARGS": ";".join(map(str, arguments or [])),
            "LAUNCHTRACE_SNAPSHOTS": self.snapshots,
            "CMAKE_TEST_LAUNCHER": ";".join(map(str, launcher)),
        }
        output(["cmake", build, *(f"-D{key}={value}" for key, value in settings.items())])
        (self.root / name).mkdir()
        shutil.copy(build / "CTestTestfile.cmake", self.root / name)


@pytest.fixture(scope="module")
def project(request, store):
    """Prepared once, by whichever worker comes first."""
    project = Project(store / "ctest")
    with (store / "ctest.state").open("a+") as state:
        fcntl.flock(state, fcntl.LOCK_EX)
        if not project.root.exists():
            project.results.mkdir(parents=True)
            try:
                project.prepare()
            finally:
                if keep := request.config.getoption("keep"):
                    shutil.copytree(project.results, Path(keep, "ctest"), dirs_exist_ok=True)
            state.write("ready")
        state.seek(0)
        assert state.read() == "ready", "the sample could not be prepared: see the other errors"
    return project


def test_the_committed_snapshots_are_those_of_this_gpu(project):
    assert len(texts(project.snapshots)) == GPU_TESTS
    assert texts(project.snapshots) == texts(SAMPLE / "snapshots")


def test_the_sample_passes_twenty_times_running(project):
    before = texts(project.snapshots)
    for _ in range(20):
        assert_passes(project.root / "checked")
    assert texts(project.snapshots) == before


def test_a_rebuild_elsewhere_with_one_more_target_passes(project):
    assert_passes(project.root / "rebuilt")


def test_counters_change_no_result_and_no_snapshot(project):
    # Only one process can have a GPU's counters, and no other test that shares the GPU takes them.
    outcome = execute([*ctest(project.root / "counted"), "-j1", "--verbose"], QUICK)
    assert outcome.status == 0, outcome.describe(6000)
    assert "no counters:" not in outcome.stdout


def test_as_a_cmake_test_launcher(project):
    assert_passes(project.root / "launcher")
    reports = [ElementTree.parse(path).getroot() for path in project.root.glob("junit/*.xml")]
    assert len(reports) == GPU_TESTS + 1, f"needs CMake 3.29: {output(['cmake', '--version'])}"
    assert {(report.get("failures"), report.get("errors")) for report in reports} == {("0", "0")}


def test_around_a_whole_ctest_run_and_with_no_wrapper(project, record, tmp_path):
    snapshot, trace, journals = tmp_path / "all.snap", tmp_path / "all.ltrace", tmp_path / "env"
    command = ctest(project.root / "plain")
    wrapped = check("--snapshot", snapshot, "--update", "-o", trace, "--", *command)
    record.adopt(trace, wrapped)
    wrapped.expect(0)
    lines = snapshot.read_text().splitlines()
    programs = [line.split()[1] for line in lines if line.startswith("program ")]
    assert programs == ["radix_sort_test", "scan_test", "segmented_radix_sort_test", "select_test"]

    assert_passes(project.root / "plain", attaching_variables(journals))
    for rules in (SELECT_RULES, CUB_RULES):
        check("--snapshot", snapshot, "--rules", rules, journals).expect(0)


@pytest.mark.parametrize(
    ("regression", "from_snapshot", "from_rules"),
    [
        ("extra-kernel", "kernel clear_kernel, block 256", "9 kernels, expected 8"),
        ("host-wait", "sync stream", "1 host wait, expected 0"),
        ("read-back", "copy device→host", "1 device→host copy, expected 0"),
        (
            "block-size",
            "kernel histogram_kernel, block 128",
            "step 6, kernel histogram_kernel: block 128, expected 256",
        ),
        (
            "replay-differs",
            "kernel clear_kernel, block 256",
            "the replay (+) differs from the direct call (-)",
        ),
    ],
    ids=["extra-kernel", "host-wait", "read-back", "block-size", "replay-differs"],
)
def test_a_planted_regression_fails(
    project, record, tmp_path, regression, from_snapshot, from_rules
):
    trace, report = tmp_path / "planted.ltrace", tmp_path / "report.json"
    outcome = check(
        *["--snapshot", project.snapshots / "{test}.snap", *ONLY, "--rules", SELECT_RULES],
        *["--json", "--report", report, "-o", trace],
        *["--", project.first / "select_test", "captured"],
        env={"SELECT_REGRESSION": regression},
    )
    record.adopt(trace, outcome)
    outcome.expect(1)
    assert outcome.stdout == "captured: ok\n"
    for text in ["captured › radix_select::kth_smallest", from_snapshot, from_rules, "--update"]:
        assert text in outcome.stderr

    failures = json.loads(report.read_text())["failures"]
    diffs = [failure["diff"] for failure in failures if failure["kind"] == "snapshot"]
    added = {line["step"] for diff in diffs for line in diff["lines"] if line["change"] == "added"}
    assert any(step.startswith(from_snapshot) for step in added)
    if regression == "replay-differs":
        assert {failure["mode"] for failure in failures} == {"replay"}


def test_a_rule_holds_every_launch_to_its_block_size(project, tmp_path):
    trace, wrong = tmp_path / "sort.ltrace", tmp_path / "wrong.toml"
    program = project.first / "segmented_radix_sort_test"
    check("--rules", CUB_RULES, "--stacks", "-o", trace, "--", program).expect(0)

    wrong.write_text(CUB_RULES.read_text().replace("{ any = [192, 384] }", "384"))
    outcome = check("--rules", wrong, trace)
    outcome.expect(1)
    assert "block 192, expected 384" in outcome.stdout
    assert "2 of the 6 launches" in outcome.stdout
