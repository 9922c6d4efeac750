"""A span covers a call's large transfers, and no verdict rests on work that is missing from it."""

import json

import pytest
from harness import built, launchtrace

pytestmark = pytest.mark.alone


@pytest.mark.parametrize("timing", ["kernels", "sampled"])
@pytest.mark.parametrize("how", ["memset", "upload", "download"])
def test_a_span_agrees_with_the_gpus_own_clock(record, how, timing):
    trace = record([built("gpu/spans"), how], "--timing", timing)
    for mode, microseconds in trace.outcome.printed[0].items():
        call = trace.call("solve", mode)
        assert call["span_ns"]["median"] / 1000 == pytest.approx(microseconds, rel=0.05, abs=20)
        assert not call["span_is_lower_bound"]


def test_a_variant_that_uploads_is_slower(record):
    traces = [record([built("gpu/spans"), how]).path for how in ["kernel", "upload"]]
    replays = json.loads(launchtrace("compare", "--json", *traces))["calls"][1]
    assert replays["diffs"][0]["span"]["trend"] == "slower"


def test_a_configuration_whose_kernel_is_refused_is_not_judged(tmp_path):
    sweep = ["sweep", "-p", "block=256,512,1024,2048", "--runs", "2", "-o", tmp_path / "study"]
    report = json.loads(launchtrace(*sweep, "--json", "--", built("gpu/spans"), "{block}"))
    calls = [entry["direct"] for entry in report["calls"][0]["configurations"]]
    assert "best" in [call["standing"] for call in calls[:2]]
    assert [(call["standing"], call["change"]) for call in calls[2:]] == [(None, None)] * 2
