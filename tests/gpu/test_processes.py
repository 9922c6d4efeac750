"""Processes, threads, contexts, ranges, and ways to attach."""

import shlex

import pytest
from harness import attaching_variables, case, execute, steps


def assert_one_journal_each(trace, count):
    launchers = [line["pid"] for line in trace.outcome.printed if line["executed"]]
    listed = [process["pid"] for process in trace.report["processes"]]
    assert [listed.count(pid) for pid in launchers] == [1] * count


def at_once(*assignments):
    """A command that runs one worker with each of the variable assignments."""
    worker = shlex.join(case("processes/worker"))
    return ["sh", "-c", "".join(f"{assigned} {worker} & " for assigned in assignments) + "wait"]


@pytest.mark.repeated
@pytest.mark.parametrize(
    ("scenario", "processes"),
    [("fork_before_cuda", 2), ("fork_after_cuda", 1), ("fork_while_launching", 1)],
)
def test_fork(record, scenario, processes):
    trace = record(f"processes/{scenario}")
    # The child of fork_before_cuda leaves by _exit, and its times may go with it.
    trace.assert_exact(timed=processes == 1)
    assert_one_journal_each(trace, processes)


@pytest.mark.repeated
def test_sixty_four_threads(record):
    trace = record("processes/sixty_four_threads")
    trace.assert_exact()
    assert len({kernel["thread"] for kernel in trace.kernels}) == 64


@pytest.mark.parametrize(
    ("scenario", "processes"),
    [
        ("grandchild", 2),
        ("many_workers", 6),
        ("changed_directory", 1),
        ("several_contexts", 1),
        ("device_reset", 1),
    ],
)
def test_processes_and_contexts(record, scenario, processes):
    trace = record(f"processes/{scenario}")
    trace.assert_exact()
    assert_one_journal_each(trace, processes)


def test_a_wait_for_a_given_context_ends_the_threads_unmarked_work(record):
    trace = record("processes/given_context")
    for name in ["alpha", "bravo", "charlie"]:
        assert steps(trace.call(name)) == [name, "sync"]


def test_ranks_are_labelled(record):
    trace = record(at_once("OMPI_COMM_WORLD_RANK=0", "SLURM_PROCID=1", "RANK=2"))
    trace.assert_exact()
    assert sorted(str(process["rank"]) for process in trace.report["processes"]) == ["0", "1", "2"]
    assert trace.call("worker")["count"] == 36


def test_many_processes_attach_to_one_directory(record, tmp_path):
    trace = record.adopt(tmp_path, execute(at_once("", "", ""), attaching_variables(tmp_path)))
    trace.assert_exact()
    assert_one_journal_each(trace, 3)


def test_preloading_alone_attaches(record, tmp_path):
    library = attaching_variables(tmp_path)["CUDA_INJECTION64_PATH"]
    variables = {"LD_PRELOAD": library, "LAUNCHTRACE_DIR": str(tmp_path), "PYTEST_CURRENT_TEST": ""}
    trace = record.adopt(tmp_path, execute(case("graphs/captured"), variables))
    trace.outcome.expect(0)
    trace.assert_exact()


def test_an_existing_preload_is_kept(record):
    program = ["sh", "-c", 'echo "$LD_PRELOAD"; exec "$@"', "sh", *case("processes/worker")]
    trace = record(program, env={"LD_PRELOAD": "libm.so.6"})
    assert "libm.so.6" in trace.outcome.stdout.splitlines()[0]
    trace.assert_exact()


def test_an_existing_injection_is_reported(record, tmp_path):
    other = str(tmp_path / "other-tool.so")
    trace = record("processes/worker", env={"CUDA_INJECTION64_PATH": other})
    assert other in trace.outcome.stderr
    trace.assert_exact()


def test_a_program_that_never_starts_cuda(record):
    trace = record(["sh", "-c", "echo plain; exit 3"], status=3)
    assert trace.outcome.stdout == "plain\n"
    assert "cuda_never_started" in trace.problems


@pytest.mark.parametrize("scenario", ["every_kind", "ended_on_another_thread", "millions_of_names"])
def test_ranges(record, scenario):
    record(f"ranges/{scenario}").assert_exact()


def test_the_ranges_around_a_call_are_its_path(record):
    call = record("ranges/nested").call("inner")
    assert (call["path"], call["found_by"]) == (["outer", "middle"], "nvtx")


def test_an_outer_range_can_be_made_the_call(record):
    assert steps(record("ranges/nested").regrouped("mid*").call("middle")) == ["alpha", "bravo"]


def test_unbalanced_ranges(record):
    trace = record("ranges/unbalanced")
    trace.assert_exact()
    assert trace.problems == {"unbalanced_ranges"}


def test_unmarked_work_is_grouped_by_host_waits(record):
    trace = record("ranges/unmarked")
    [call] = trace.report["calls"]
    assert (call["found_by"], call["inferred"], call["count"]) == ("sync", True, 3)
    assert steps(call) == ["alpha", "bravo", "sync"]
    assert "alpha" in call["name"]
    assert "--stacks" in trace.outcome.stderr
