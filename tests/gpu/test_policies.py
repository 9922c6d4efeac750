"""The policies sample: the same launches from fewer compiled kernels."""

import json
import shutil

from harness import NVCC, ROOT, launchtrace, output

SAMPLE = ROOT / "samples/policies"


def compiled(trace):
    return json.loads(launchtrace("kernels", "--json", "--trace", trace.path))


def test_both_forms_launch_the_same(record, tmp_path):
    output(["make", "-C", SAMPLE, f"NVCC={NVCC}", f"OUT_DIR={tmp_path}"])
    before, after = tmp_path / "policies-before", tmp_path / "policies-after"
    traces = [record([before]), record([after])]

    launches = [
        [(step["base_name"], step["grid"], step["block"]) for step in trace.call("sum")["steps"]]
        for trace in traces
    ]
    assert launches[0] == launches[1]
    assert [name for name, _, _ in launches[0]] == ["clear", "sum_tiles"]

    # Given only a trace, `kernels` finds the program.
    for trace, program, unused in zip(traces, [before, after], [8, 0], strict=True):
        report = compiled(trace)
        assert [binary["path"] for binary in report["binaries"]] == [str(program.resolve())]
        assert report["warnings"] == []
        assert report["usage"]["launched"]["kernels"] == 2
        assert report["usage"]["never_launched"]["kernels"] == unused

    shutil.copy(after, before)
    assert compiled(traces[0])["warnings"] == [
        f"{before.resolve()} has changed since it was traced"
    ]
