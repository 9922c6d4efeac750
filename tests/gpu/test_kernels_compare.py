"""`launchtrace kernels --compare` against a diff of cuobjdump's listings. Needs no GPU.

KERNELS_PAIRS names a directory in which to keep the builds between runs.
"""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from code_pairs import CUOBJDUMP, PAIRS, disassembly
from harness import ROOT, execute, launchtrace_path

EDITS = ROOT / "cli/tests/fixtures/binary/edits"


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    return Path(os.environ.get("KERNELS_PAIRS") or tmp_path_factory.mktemp("pairs"))


def kernels(*arguments):
    outcome = execute([launchtrace_path(), "kernels", "--json", *arguments])
    return json.loads(outcome.stdout)


def listings(path):
    """The base name and the instructions of each kernel, by full name."""
    functions = disassembly(path)
    return {
        kernel["full_name"]: (kernel["base_name"], functions[kernel["entries"][0]["symbol"]])
        for kernel in kernels(path)["kernels"]
    }


@pytest.mark.parametrize("name", PAIRS)
def test_the_verdict_agrees_with_cuobjdump(name, builds):
    pair = PAIRS[name]
    paths = [pair.old.compile(builds), pair.new.compile(builds)]
    old, new = map(listings, paths)
    assert all(instructions for _, instructions in [*old.values(), *new.values()])
    diff = kernels("--compare", *paths)

    changes = {change["full_name"]: change for change in diff["changed"]}
    added = {kernel["full_name"] for kernel in diff["added"]}
    assert len(new) == len(added) + len(changes) + diff["unchanged"]
    differs = bool(added or diff["removed"])
    for full_name in new.keys() - added:
        change = changes.get(full_name, {"renamed_from": None, "targets": []})
        base_name, instructions = new[full_name]
        _, earlier = old[change["renamed_from"] or full_name]
        if earlier != instructions:
            assert change["code_differs"], full_name
        else:
            assert bool(change["targets"]) == (base_name in pair.beyond_instructions), change
        differs |= bool(change["targets"])
    assert diff["verdict"] == ("differs" if differs else "pass")

    # A kernel that keeps its instructions is paired, whatever became of its name.
    gone = Counter(tuple(old[kernel["full_name"]][1]) for kernel in diff["removed"])
    assert not gone & Counter(tuple(new[full_name][1]) for full_name in added)


@pytest.mark.parametrize("tool", ["nvdisasm", "cuobjdump"])
def test_either_tool_shows_the_instructions(tool, tmp_path):
    toolkit = Path(shutil.which(CUOBJDUMP)).parent
    (tmp_path / tool).symlink_to(toolkit / tool)
    pair = [EDITS / "changed-rdc-old.fatbin", EDITS / "changed-rdc-new.fatbin"]
    command = [launchtrace_path(), "kernels", "--json", "--compare", *pair, "--kernel=by_pointer"]
    # cuobjdump has nvdisasm do the work.
    setting = [f"PATH={tmp_path}", f"NVDISASM_PATH={toolkit}", "CUDA_HOME=/", "CUDA_PATH=/"]
    [change] = json.loads(execute(["env", *setting, *command]).stdout)["changed"]

    shown = change["targets"][0]["instructions"]
    assert any("0x55555556" in line["text"] for line in shown["excerpt"] if line["side"] == "old")
    growth = sum(opcode["new"] - opcode["old"] for opcode in shown["opcodes"])
    assert growth == shown["new_instructions"] - shown["old_instructions"] > 0
