"""A call is a wait if, and only if, it holds the host behind a running kernel."""

import pytest
from harness import case, execute, scenarios, steps

# These block only because the driver loads a module at its first use, which is a delay.
LAZY_LOADS = {
    "cuKernelGetFunction",
    "cuLibraryGetModule",
    "cuLibraryGetGlobal",
    "cuLaunchKernel of a new library",
}


def delays(call):
    return {delay["cause"]: delay for delay in call["delays"]}


@pytest.mark.alone
@pytest.mark.parametrize("name", scenarios("blocking", "blocking_copies"))
def test_waits_agree_with_measured_blocking(record, name):
    trace = record(name)
    measured = [row for row in trace.outcome.printed if "call" in row]
    assert measured
    wrong = []
    for row in measured:
        call = trace.call(row["call"], "direct")
        waits = "sync" in steps(call)
        if row["call"] in LAZY_LOADS:
            waits = not waits and "lazy_load" in delays(call)
        if row["result"] != 0 or waits != row["blocked"]:
            wrong.append(f"{row}: {steps(call)}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.alone
@pytest.mark.parametrize("name", ["blocking/allocations", "blocking/streams_and_graphs"])
def test_tracing_makes_no_call_block(record, name):
    def blocking(outcome):
        return {row["call"] for row in outcome.printed if row.get("blocked")}

    assert blocking(record(name).outcome) == blocking(execute(case(name))) != set()


@pytest.mark.alone
def test_delays_are_reported_and_are_no_steps(record):
    trace = record("delays/delays")
    trace.assert_exact()
    expected = {
        "host function": {"host_function"},
        "poll stream": {"poll"},
        "wait value": {"wait_value"},
        "poll event": {"poll"},
        "captured": {"host_function", "wait_value"},
    }
    for name, causes in expected.items():
        call = trace.call(name)
        assert (steps(call), set(delays(call))) == (["alpha", "bravo"], causes), name
    assert delays(trace.call("poll event"))["poll"]["host_ns"] > 10e6
    # Nothing that the runtime does at exit is the program's wait.
    assert trace.report["totals"]["syncs"] == 3
