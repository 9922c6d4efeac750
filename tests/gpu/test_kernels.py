"""`launchtrace kernels` against cuobjdump, in every build flavour. Needs no GPU.

NVCC and CUOBJDUMP default to the ones on PATH.
KERNELS_ALSO lists further binaries to compare, separated by colons.
"""

import json
import os
import re
from collections import Counter

import pytest
from harness import NVCC, ROOT, execute, launchtrace_path, output

FIXTURES = ROOT / "cli/tests/fixtures/binary"
POLICIES = ROOT / "samples/policies"
FIRST, SECOND = FIXTURES / "first.cu", FIXTURES / "second.cu"
CUOBJDUMP = os.environ.get("CUOBJDUMP", "cuobjdump")
ALSO = [path for path in os.environ.get("KERNELS_ALSO", "").split(":") if path]

TWO_TARGETS = [
    "-gencode=arch=compute_80,code=sm_80",
    "-gencode=arch=compute_90,code=[sm_90,compute_90]",
]
PROGRAM = [FIRST, SECOND, "main.cpp"]
FLAVOURS = {
    "executable": [*TWO_TARGETS, *PROGRAM],
    "shared-library": [*TWO_TARGETS, "-shared", "-Xcompiler=-fPIC", FIRST, SECOND],
    "object": [*TWO_TARGETS, "-c", FIRST],
    "archive": [*TWO_TARGETS, "-lib", FIRST, SECOND],
    "fatbin": [*TWO_TARGETS, "-fatbin", FIRST],
    "cubin": ["-arch=sm_90", "-cubin", FIRST],
    "compressed": [*TWO_TARGETS, "-Xfatbin=-compress-all", *PROGRAM],
    "uncompressed": [*TWO_TARGETS, "--no-compress", *PROGRAM],
    "ptx-only": ["-gencode=arch=compute_80,code=compute_80", *PROGRAM],
    "architecture-specific": ["-gencode=arch=compute_90a,code=[sm_90a,compute_90a]", *PROGRAM],
    "all-major": ["-arch=all-major", "-c", FIRST],
    "debug": ["-arch=sm_90", "-G", *PROGRAM],
    "lineinfo": ["-arch=sm_90", "-lineinfo", *PROGRAM],
    "rdc-object": [*TWO_TARGETS, "-dc", FIRST],
    "rdc-archive": [*TWO_TARGETS, "-rdc=true", "-lib", FIRST, SECOND],
    "rdc-executable": [*TWO_TARGETS, "-rdc=true", *PROGRAM],
    "rdc-library": [*TWO_TARGETS, "-rdc=true", "-shared", "-Xcompiler=-fPIC", FIRST, SECOND],
    "lto-executable": ["-arch=sm_90", "-rdc=true", "-dlto", *PROGRAM],
}

# cuobjdump counts the shared memory that the system reserves from sm_90; launchtrace does not.
RESERVED_SHARED = 1024


def kernels(*arguments, status=0):
    outcome = execute([launchtrace_path(), "kernels", "--json", *arguments])
    outcome.expect(status)
    return json.loads(outcome.stdout)


def dumped_sass(path):
    """Yields symbol, target and resources of each kernel that cuobjdump lists."""
    target = "sm_90"  # A bare cubin gets no `arch` line.
    pattern = r"^arch = (\w+)$|^ Function (\S+):\n(.*)$"
    for match in re.finditer(pattern, output([CUOBJDUMP, "-res-usage", path]), re.MULTILINE):
        target = match[1] or target
        # Device functions are listed too, but only kernels have a parameter bank.
        if match[2] and "CONSTANT[0]" in match[3]:
            yield match[2], target, dict(field.split(":") for field in match[3].split())


def dumped_ptx(path):
    """Yields symbol and target of each PTX kernel."""
    target = None
    pattern = r"^arch = (\w+)$|^(?:\.visible |\.weak )?\.entry ([\w$]+)"
    for match in re.finditer(pattern, output([CUOBJDUMP, "-ptx", path]), re.MULTILINE):
        target = match[1] or target
        if match[2]:
            yield match[2], target


def assert_agrees_with_cuobjdump(path):
    entries = [entry for kernel in kernels(path)["kernels"] for entry in kernel["entries"]]
    # cuobjdump does not look in data sections.
    entries = [entry for entry in entries if not entry["in_data"]]
    assert entries
    ptx = Counter((e["symbol"], e["target"]) for e in entries if e["kind"] == "ptx")
    assert ptx == Counter(dumped_ptx(path))

    sass = [entry for entry in entries if entry["kind"] == "sass"]
    dumped = list(dumped_sass(path))
    registers = Counter((e["symbol"], e["target"], e["registers"]) for e in sass)
    assert registers == Counter((s, target, int(usage["REG"])) for s, target, usage in dumped)

    sizes = {(s, t, own_shared(t, usage), usage["STACK"]) for s, t, usage in dumped}
    for entry in sass:
        if entry["shared_bytes"] is not None:
            stack = "UNKNOWN" if entry["stack_bytes"] is None else str(entry["stack_bytes"])
            assert (entry["symbol"], entry["target"], entry["shared_bytes"], stack) in sizes


def own_shared(target, usage):
    reserved = RESERVED_SHARED if int(re.sub(r"\D", "", target)) >= 90 else 0
    return max(int(usage["SHARED"]) - reserved, 0)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_flavour_agrees_with_cuobjdump(flavour, tmp_path):
    main = "void first(int*), second(int*);\nint main() { first(nullptr); second(nullptr); }\n"
    (tmp_path / "main.cpp").write_text(main)
    output(["env", "-C", tmp_path, NVCC, *FLAVOURS[flavour], "-o", "built"])
    assert_agrees_with_cuobjdump(tmp_path / "built")


@pytest.fixture(scope="module")
def policies(tmp_path_factory):
    out = tmp_path_factory.mktemp("policies")
    output(["make", "-C", POLICIES, f"NVCC={NVCC}", f"OUT_DIR={out}"])
    return out / "policies-before", out / "policies-after"


def test_whole_programs_agree_with_cuobjdump(policies):
    for path in [*policies, *ALSO]:
        assert_agrees_with_cuobjdump(path)


def test_the_budget_catches_a_kernel_per_policy(policies):
    before, after = policies
    rules = POLICIES / "rules.toml"
    assert kernels(after, "--rules", rules)["totals"]["kernels"] == 2
    failures = kernels(before, "--rules", rules, status=1)["budgets"]["failures"]
    broken = [(failure["family"], failure["key"], failure["actual"]) for failure in failures]
    assert broken == [(None, "identical", 8), ("sum_tiles", "specialisations", 5)]


def test_an_unused_argument_is_named(policies):
    before, after = policies
    [group] = kernels(before)["identical"]
    assert sorted(group["arguments"]) == ["Sm100", "Sm75", "Sm80", "Sm86", "Sm90"]
    assert all(name.startswith("clear<") for name in group["kernels"])
    assert kernels(after)["identical"] == []
