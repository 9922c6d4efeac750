#!/usr/bin/env python3
"""Times `launchtrace kernels` against `cuobjdump -res-usage | c++filt` on one large library.

LAUNCHTRACE names a release build; CUOBJDUMP defaults to the one on PATH. The commands take turns,
so that a busy machine slows them alike.
"""

import argparse
import os
import shlex
import statistics
from pathlib import Path

from usage import Usage, measure

BASELINE = "cuobjdump -res-usage | c++filt"


def measure_pipeline(command: str) -> Usage:
    return measure(["bash", "-o", "pipefail", "-c", command])


def commands(library: Path) -> dict[str, str]:
    path = shlex.quote(str(library))
    cuobjdump = shlex.quote(os.environ.get("CUOBJDUMP", "cuobjdump"))
    launchtrace = shlex.quote(os.environ.get("LAUNCHTRACE", "launchtrace"))
    return {
        BASELINE: f"{cuobjdump} -res-usage {path} | c++filt",
        **{
            f"launchtrace kernels {flag}".strip(): f"{launchtrace} kernels {flag} {path}"
            for flag in ("", "--all", "--json")
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="such as libcusparse.so.12")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    todo = commands(arguments.library)
    measure_pipeline(todo[BASELINE])  # Brings the file into the page cache.
    rounds = [
        {name: measure_pipeline(todo[name]) for name in todo} for _ in range(arguments.rounds)
    ]

    size_mib = arguments.library.stat().st_size / 2**20
    cores = len(os.sched_getaffinity(0))
    print(f"{arguments.library.name}, {size_mib:.0f} MiB, {cores} cores, median of {len(rounds)}")
    print(f"{'':32}{'wall':>9}{'CPU':>9}{'peak':>10}{'speed':>9}")
    for name in todo:
        wall = statistics.median(each[name].wall_s for each in rounds)
        cpu = statistics.median(each[name].cpu_s for each in rounds)
        peak = max(each[name].peak_bytes for each in rounds) / 2**20
        speed = statistics.median(each[BASELINE].wall_s / each[name].wall_s for each in rounds)
        print(f"{name:32}{wall:7.2f} s{cpu:7.2f} s{peak:6.0f} MiB{speed:7.1f} x")


if __name__ == "__main__":
    main()
