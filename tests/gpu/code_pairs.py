"""Builds of CUB that differ by one edit, and what cuobjdump says differs between two of them.

NVCC and CUOBJDUMP default to the ones on PATH. OTHER_CUB is the include directory of another CUB.
"""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).parent / "pairs"
NVCC = os.environ.get("NVCC", "nvcc")
CUOBJDUMP = os.environ.get("CUOBJDUMP", "cuobjdump")
OTHER_CUB = os.environ.get("OTHER_CUB")


@dataclass(frozen=True)
class Build:
    source: str
    flags: tuple[str, ...] = ()
    target: str = "sm_90"
    directory: str = "tree"

    def edited(self, *flags: str) -> "Build":
        return Build(self.source, self.flags + flags, self.target, self.directory)

    def moved(self) -> "Build":
        return Build(self.source, self.flags, self.target, "another/tree")

    def compile(self, root: Path) -> Path:
        """The fatbin, which is built unless `root` holds it already."""
        directory = root / self.directory
        name = re.sub(r"\W+", "_", " ".join([self.source, self.target, *self.flags]))
        built = directory / f"{name}.fatbin"
        if not built.exists():
            shutil.copytree(SOURCES, directory, dirs_exist_ok=True)
            code = f"-gencode=arch={self.target.replace('sm', 'compute')},code={self.target}"
            source = directory / self.source
            subprocess.run([NVCC, "-fatbin", code, *self.flags, source, "-o", built], check=True)
        return built


@dataclass(frozen=True)
class Pair:
    old: Build
    new: Build
    # Kernels whose instructions are the same, and which differ in what no disassembly shows.
    beyond_instructions: tuple[str, ...] = ()


BLOCK = Build("block.cu")
BLOCK_80 = Build("block.cu", target="sm_80")
BLOCK_120 = Build("block.cu", target="sm_120")
BLOCK_RDC = Build("block.cu", ("-rdc=true",))
REDUCE = Build("device.cu")
SCAN = Build("device.cu", ("-DSCAN=ExclusiveSum",))
MERGE = Build("device.cu", ("-DMERGE_SORT",))
UNRELATED = ("-DUNRELATED_GLOBAL", "-DUNRELATED_CONSTANT")

PAIRS = {
    "helper-extracted": Pair(BLOCK, BLOCK.edited("-DHELPER")),
    "renamed": Pair(BLOCK, BLOCK.edited("-DRENAME")),
    "line-info": Pair(BLOCK, BLOCK.edited("-lineinfo")),
    "other-directory": Pair(BLOCK, BLOCK.moved()),
    "unrelated-global": Pair(BLOCK, BLOCK.edited("-DUNRELATED_GLOBAL")),
    "unrelated-constant": Pair(BLOCK, BLOCK.edited("-DUNRELATED_CONSTANT")),
    "unrelated-sm80": Pair(BLOCK_80, BLOCK_80.edited(*UNRELATED)),
    "unrelated-sm120": Pair(BLOCK_120, BLOCK_120.edited(*UNRELATED)),
    "descending": Pair(BLOCK, BLOCK.edited("-DSORT=SortDescending")),
    "descending-sm120": Pair(BLOCK_120, BLOCK_120.edited("-DSORT=SortDescending")),
    "end-bit": Pair(BLOCK, BLOCK.edited("-DEND_BIT=31")),
    "off-by-one": Pair(BLOCK, BLOCK.edited("-DOFF_BY_ONE")),
    "off-by-one-sm80": Pair(BLOCK_80, BLOCK_80.edited("-DOFF_BY_ONE")),
    "scan-algorithm": Pair(BLOCK, BLOCK.edited("-DSCAN_ALGORITHM=BLOCK_SCAN_WARP_SCANS")),
    "device-function": Pair(BLOCK, BLOCK.edited("-DFACTOR=5")),
    "swapped-parameters": Pair(BLOCK, BLOCK.edited("-DSWAP_PARAMETERS")),
    "constant-table": Pair(BLOCK, BLOCK.edited("-DLAST_WEIGHT=11"), ("reduce_tile",)),
    "other-global": Pair(BLOCK, BLOCK.edited("-DOTHER_GLOBAL"), ("reduce_tile",)),
    "launch-bounds": Pair(BLOCK, BLOCK.edited("-DBOUNDS=__launch_bounds__(512)"), ("sort_tile",)),
    "rdc-other-directory": Pair(BLOCK_RDC, BLOCK_RDC.moved()),
    "rdc-unrelated": Pair(BLOCK_RDC, BLOCK_RDC.edited(*UNRELATED)),
    "rdc-device-function": Pair(BLOCK_RDC, BLOCK_RDC.edited("-DFACTOR=5"), ("reduce_tile",)),
    "reduce-other-directory": Pair(REDUCE, REDUCE.moved()),
    "reduce-unrelated-global": Pair(REDUCE, REDUCE.edited("-DUNRELATED_GLOBAL")),
    "scan-inclusive": Pair(SCAN, Build("device.cu", ("-DSCAN=InclusiveSum",))),
    "merge-sort-direction": Pair(MERGE, MERGE.edited("-DORDER=>")),
}
if OTHER_CUB:
    PAIRS["block-other-cub"] = Pair(BLOCK, BLOCK.edited(f"-I{OTHER_CUB}"))
    PAIRS["reduce-other-cub"] = Pair(REDUCE, REDUCE.edited(f"-I{OTHER_CUB}"))

# What moves when other code does: places in the banks of constants and addresses, and symbols.
# The bank of parameters, c[0x0], is left as it is.
PLACES = re.compile(r"(c\[0x[34]\])\[[^\]]*\]|`?\(?32@(?:lo|hi)\(.*\)|`\(.*\)")
INSTRUCTION = re.compile(r"\s*/\*[0-9a-f]{4,}\*/\s*(.*?)\s*;")


def disassembly(path: Path) -> dict[str, list[str]]:
    """The normalised instructions of each function, by symbol."""
    dump = subprocess.run([CUOBJDUMP, "-sass", path], check=True, capture_output=True, text=True)
    functions: dict[str, list[str]] = defaultdict(list)
    symbol = ""
    for line in dump.stdout.splitlines():
        if instruction := INSTRUCTION.match(line):
            functions[symbol].append(PLACES.sub(r"\1", instruction[1]))
        elif "Function : " in line:
            symbol = line.split()[-1]
    return functions
