"""However a program ends, its 500 launches are listed and its exit status is its own."""

import os
import select
import signal

import pytest
from harness import (
    TIMEOUT_SECONDS,
    attaching_variables,
    case,
    execute,
    finish,
    launchtrace_path,
    started,
)

CHOSEN = 7
# The exit status, and the kernels that follow or precede the 500.
ENDINGS = {
    "by_exit": (CHOSEN, 0),
    "by_exit_after_waiting": (CHOSEN, 0),
    "by_exit_while_running": (CHOSEN, 1),
    "by_underscore_exit": (CHOSEN, 0),
    "by_exec": (CHOSEN, 0),
    "by_exec_of_cuda": (0, 1),
    "by_abort": (128 + signal.SIGABRT, 0),
    "by_sigsegv": (128 + signal.SIGSEGV, 0),
    "by_sigterm": (128 + signal.SIGTERM, 0),
    "by_sigkill": (128 + signal.SIGKILL, 0),
    "by_device_fault": (CHOSEN, 1),
}


def ended(record, ending):
    return record(f"endings/{ending}", status=ENDINGS[ending][0])


def assert_lists_all_500(trace):
    assert sum(kernel["base_name"] == "alpha" for kernel in trace.kernels) == 500
    times = [kernel["time_ns"] for kernel in trace.kernels]
    assert 0 not in times
    assert trace.report["totals"]["kernels"] == len(times)
    assert trace.report["totals"]["confirmed"] == len(times) - times.count(None)
    assert ("untimed" in trace.problems) == (None in times), trace.report["problems"]


@pytest.mark.repeated
@pytest.mark.parametrize("ending", ENDINGS)
def test_ending(record, ending):
    trace = ended(record, ending)
    assert_lists_all_500(trace)
    assert len(trace.kernels) == 500 + ENDINGS[ending][1]
    assert trace.report["complete"], trace.report["problems"]
    # The tracer never waits for the GPU, so what is still queued at the exit has no time.
    if ending == "by_exit_after_waiting":
        assert "untimed" not in trace.problems


@pytest.mark.repeated
@pytest.mark.parametrize("name", ["by_exit_while_launching", "by_exit_while_driver_launches"])
def test_exit_while_another_thread_launches(record, name):
    # The CUDA runtime's own teardown crashes a thread that uses it, traced or not.
    statuses = {CHOSEN, 139} if name == "by_exit_while_launching" else {CHOSEN}
    trace = record(f"endings/{name}", status=None)
    assert trace.outcome.status in statuses
    assert_lists_all_500(trace)
    assert len(trace.kernels) >= 600


def test_a_device_fault_is_named(record):
    trace = ended(record, "by_device_fault")
    assert "device_fault" in trace.problems
    assert trace.kernels[-1]["base_name"] == "faulty"


@pytest.mark.parametrize(("ending", "last"), [("by_abort", "alpha"), ("by_device_fault", "faulty")])
def test_after_a_crash_the_summary_ends_with_the_last_launches(record, ending, last):
    _, heading, rest = ended(record, ending).outcome.stderr.lower().rpartition("last launches")
    assert heading
    assert last in rest


def test_a_reused_pid_gets_a_journal_of_its_own(record):
    first, second = ended(record, "by_exec_of_cuda").report["processes"]
    assert first["pid"] == second["pid"]


def waiting(scenario, path):
    # A shell starts its background jobs with SIGINT ignored, and the suite may be one.
    command = ["env", "--default-signal=INT", launchtrace_path(), "-o", path, "--"]
    return started([*command, *case(f"endings/{scenario}")], {})


def wait_until_ready(process):
    assert select.select([process.stdout], [], [], TIMEOUT_SECONDS)[0], "the case never got ready"
    assert process.stdout.readline() == "ready\n", finish(process).describe(1500)


@pytest.mark.parametrize("scenario", ["wait_for_signal", "handle_signal"])
@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)],
    ids=["ctrl-c", "sigterm"],
)
def test_a_signal_reaches_the_program(record, tmp_path, scenario, send, number):
    path = tmp_path / "signalled.ltrace"
    with waiting(scenario, path) as process:
        wait_until_ready(process)
        send(process.pid, number)
        process.wait(TIMEOUT_SECONDS)  # Before `finish`, whose end of input would end it too.
        trace = record.adopt(path, finish(process))
    trace.outcome.expect(CHOSEN if scenario == "handle_signal" else 128 + number)
    assert_lists_all_500(trace)
    assert trace.report["complete"]


def test_the_journals_open_after_launchtrace_is_killed(record, tmp_path):
    with waiting("wait_for_signal", tmp_path / "never-packed.ltrace") as process:
        wait_until_ready(process)
        process.kill()
        outcome = finish(process)
    [journal] = tmp_path.rglob("*.ltj")
    assert_lists_all_500(record.adopt(journal.parent, outcome))


def assert_ran_on_and_is_marked(trace):
    assert trace.truth.total() == 100_000
    assert "journal_stopped" in trace.problems
    assert not trace.report["complete"]
    assert 0 < trace.report["totals"]["kernels"] < 100_000


def test_a_file_size_limit(record):
    limited = ["prlimit", f"--fsize={1 << 20}", *case("endings/many_kernels")]
    assert_ran_on_and_is_marked(record(limited))


def test_a_full_disk(record, tmp_path):
    small, rescued = tmp_path / "small", tmp_path / "rescued"
    small.mkdir()
    # The mount lives in a namespace of its own, and goes away with it.
    shell = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-ec"]
    mount = 'mount -t tmpfs -o size=1m none "$0"'
    if (probe := execute([*shell, mount, small])).status != 0:
        pytest.skip(f"cannot mount a small tmpfs: {probe.stderr.strip()}")
    variables = attaching_variables(tmp_path / "unused") | {"LAUNCHTRACE_DIR": str(small)}
    program = ["env", *(f"{k}={v}" for k, v in variables.items()), *case("endings/many_kernels")]
    script = f'{mount}; rescued=$1; shift; "$@"; cp -r "$0" "$rescued"'
    trace = record.adopt(rescued, execute([*shell, script, small, rescued, *program]))
    trace.outcome.expect(0)
    assert_ran_on_and_is_marked(trace)
