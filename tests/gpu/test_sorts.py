"""The sorts sample: what CUB is known to launch, and what nsys sees."""

from collections import Counter, defaultdict
from statistics import median

import pytest
from harness import built, kernels_of, launchtrace, output, shapes, steps
from overhead import nsys

RADIX, MERGE = "cub::DeviceRadixSort", "cub::DeviceMergeSort"

# The rows of `nsys stats -r cuda_gpu_trace`, before it rounds the sizes. The driver may run a
# memset node as a kernel of its own.
NSYS_KERNELS = """
    SELECT value, gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread,
           staticSharedMemory, dynamicSharedMemory, "end" - start
    FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = mangledName
    WHERE value NOT LIKE 'memset%' ORDER BY start
"""


def kinds(call):
    return Counter(step["kind"] for step in call["steps"])


@pytest.mark.parametrize(
    ("name", "expected"), [(RADIX, {"kernel": 6, "memset": 6}), (MERGE, {"kernel": 17})]
)
def test_a_sort_reads_the_same_direct_and_replayed(record, name, expected):
    trace = record([built("samples/sorts")])
    # thrust::sort makes a later direct call to the radix sort.
    direct, replay = trace.calls(name, "direct")[0], trace.call(name, "replay")
    assert kinds(direct) == expected
    assert (direct["count"], replay["count"], direct["found_by"]) == (1, 3, "nvtx")
    assert shapes(direct["steps"]) == shapes(replay["steps"])


def test_the_sample_is_complete_and_its_output_untouched(record):
    trace = record([built("samples/sorts")])
    assert trace.outcome.stdout == output([built("samples/sorts")])
    totals = trace.report["totals"]
    assert totals["kernels"] == totals["confirmed"] == 4 * 6 + 4 * 17 + 6
    assert (trace.report["complete"], trace.problems) == (True, set())
    assert RADIX in trace.outcome.stderr


@pytest.mark.parametrize("timing", ["none", "all"])
def test_every_timing_mode_gives_the_same_calls(record, timing):
    def calls(*flags):
        found = record([built("samples/sorts")], *flags).report["calls"]
        return [(c["name"], c["mode"], c["count"], shapes(c["steps"])) for c in found]

    assert calls("--timing", timing) == calls()


def test_a_newer_cub_changes_the_steps_and_not_the_names(record):
    old, new = (record([built(f"samples/{name}")]) for name in ("sorts", "sorts-newcub"))
    assert kinds(new.call(RADIX, "replay")) == {"kernel": 11}
    assert steps(old.call(MERGE, "replay")) == steps(new.call(MERGE, "replay"))
    compared = launchtrace("compare", old.path, new.path)
    for step in kernels_of(old.call(RADIX, "replay")) + kernels_of(new.call(RADIX, "replay")):
        assert step["base_name"] in compared
    for accident in ["CUB_30", "_V_30", "SM_900"]:
        assert accident not in compared


@pytest.mark.alone
def test_agrees_with_nsys(record, tmp_path):
    program = [built("samples/sorts"), "--repeat", "20"]
    report = tmp_path / "sorts.nsys-rep"
    output([*nsys.profile(report), *program])
    theirs = nsys.query(report, NSYS_KERNELS)
    ours = record(program).kernels

    resources = ["registers_allocated", "shared_static", "shared_dynamic"]
    described = [(k["symbol"], *k["grid"], *k["block"], *map(k.get, resources)) for k in ours]
    assert len(theirs) == 20 * (4 * 6 + 4 * 17 + 6)
    assert described == [row[:-1] for row in theirs]

    times = defaultdict(list)
    for kernel, row in zip(ours, theirs, strict=True):
        times[kernel["base_name"], kernel["mode"], row[0]].append((kernel["time_ns"], row[-1]))
    apart = []
    for (name, mode, _), pairs in times.items():
        our_ns, their_ns = map(median, zip(*pairs, strict=True))
        print(f"{name}, {mode}: {our_ns:.0f} ns, nsys {their_ns:.0f} ns")
        if abs(our_ns - their_ns) > max(0.1 * their_ns, 1000):
            apart.append((name, mode))
    assert not apart
