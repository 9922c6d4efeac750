#!/usr/bin/env python3
"""Times `launchtrace kernels` against scripts over cuobjdump, on large libraries.

With one library it times the listing, and with two the comparison.

LAUNCHTRACE names a release build; CUOBJDUMP defaults to the one on PATH. The commands take turns,
so that a busy machine slows them alike.
"""

import argparse
import os
import shlex
import statistics
from pathlib import Path

from usage import Usage, measure

# Keeps each function's name and instructions, without addresses, encodings or bank offsets.
NORMALISE = (
    r"sed -nE '/Function : /p; s/(c\[0x[34]\])\[[^]]*\]/\1/;"
    r" s,^ +/\*[0-9a-f]+\*/ +([^;]*);.*,\1,p'"
)


def measure_pipeline(command: str) -> Usage:
    return measure(["bash", "-o", "pipefail", "-c", command])


def commands(libraries: list[Path]) -> dict[str, str]:
    """The command lines by label, the baseline first."""
    paths = [shlex.quote(str(library)) for library in libraries]
    cuobjdump = shlex.quote(os.environ.get("CUOBJDUMP", "cuobjdump"))
    kernels = shlex.quote(os.environ.get("LAUNCHTRACE", "launchtrace")) + " kernels"
    if len(paths) == 2:
        listings = " ".join(f"<({cuobjdump} -sass {path} | {NORMALISE})" for path in paths)
        # The shell waits for both listings, so that their CPU time counts.
        return {
            "cuobjdump -sass | sed | diff": f"diff {listings}; [[ $? -lt 2 ]] && wait",
            "launchtrace kernels --compare": f"{kernels} --compare {' '.join(paths)}",
        }
    return {
        "cuobjdump -res-usage | c++filt": f"{cuobjdump} -res-usage {paths[0]} | c++filt",
        **{
            f"launchtrace kernels {flag}".strip(): f"{kernels} {flag} {paths[0]}"
            for flag in ("", "--all", "--json")
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="such as libcusparse.so.12")
    parser.add_argument("newer", type=Path, nargs="?", help="another build of it")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    libraries = [path for path in (arguments.library, arguments.newer) if path]
    todo = commands(libraries)
    baseline = next(iter(todo))
    measure(["cat", *map(str, libraries)])  # Brings the files into the page cache.
    rounds = [
        {name: measure_pipeline(todo[name]) for name in todo} for _ in range(arguments.rounds)
    ]

    size_mib = arguments.library.stat().st_size / 2**20
    cores = len(os.sched_getaffinity(0))
    print(f"{arguments.library.name}, {size_mib:.0f} MiB, {cores} cores, median of {len(rounds)}")
    print(f"{'':32}{'wall':>9}{'CPU':>9}{'peak':>10}{'speed':>9}{'by CPU':>9}")
    for name in todo:
        wall = statistics.median(each[name].wall_s for each in rounds)
        cpu = statistics.median(each[name].cpu_s for each in rounds)
        peak = max(each[name].peak_bytes for each in rounds) / 2**20
        speed = statistics.median(each[baseline].wall_s / each[name].wall_s for each in rounds)
        by_cpu = statistics.median(each[baseline].cpu_s / each[name].cpu_s for each in rounds)
        print(f"{name:32}{wall:7.2f} s{cpu:7.2f} s{peak:6.0f} MiB{speed:7.1f} x{by_cpu:7.1f} x")


if __name__ == "__main__":
    main()
