"""Launches that look alike stay apart if their code or their share of the GPU differs."""

import pytest


def test_kernels_of_one_name_are_one_only_if_their_code_is(record):
    trace = record("identities/twins")
    assert [call["count"] for call in trace.calls("compiled")] == [4, 2, 1]
    assert trace.report["totals"]["confirmed"] == 7


def test_a_green_context_has_waves_of_its_own(record):
    trace = record("identities/green")
    trace.assert_exact()
    sms = trace.outcome.printed[0]
    names = ["whole", "green stream", "green node", "green default stream", "whole default stream"]
    for name in names:
        waves = sms["whole"] / sms[name.split()[0]]
        assert trace.call(name)["steps"][0]["waves"] == pytest.approx(waves), name


def test_barriers_and_cache_preferences_limit_occupancy(record):
    trace = record("identities/occupancy_limits")
    expected = {row["call"]: row["blocks"] for row in trace.outcome.printed if "call" in row}
    assert {name: trace.call(name)["steps"][0]["blocks_per_sm"] for name in expected} == expected
    assert expected["barriers"] < expected["no preference"]


@pytest.mark.parametrize("timing", ["kernels", "none"])
def test_a_kernel_with_a_compiled_block_has_the_shape_that_ran(record, timing):
    trace = record("launches/compiled_block", "--timing", timing)
    trace.assert_exact(timed=timing == "kernels")
    assert [kernel["block"] for kernel in trace.kernels] == [[256, 1, 1]] * 8
