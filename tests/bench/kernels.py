#!/usr/bin/env python3
"""Times `launchtrace kernels` against `cuobjdump -res-usage | c++filt` on one large library.

LAUNCHTRACE names a release build; CUOBJDUMP defaults to the one on PATH. The commands take turns,
so that a busy machine slows them alike.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

BASELINE = "cuobjdump -res-usage | c++filt"


@dataclass(frozen=True)
class Run:
    wall_s: float
    cpu_s: float
    peak_mib: float


def measure(command: str) -> Run:
    start = time.perf_counter()
    child = subprocess.Popen(["bash", "-o", "pipefail", "-c", command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    wall_s = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise SystemExit(f"{command} exited with {child.returncode}")
    return Run(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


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
    measure(todo[BASELINE])  # Brings the file into the page cache.
    rounds = [{name: measure(todo[name]) for name in todo} for _ in range(arguments.rounds)]

    size_mib = arguments.library.stat().st_size / 2**20
    cores = len(os.sched_getaffinity(0))
    print(f"{arguments.library.name}, {size_mib:.0f} MiB, {cores} cores, median of {len(rounds)}")
    print(f"{'':32}{'wall':>9}{'CPU':>9}{'peak':>10}{'speed':>9}")
    for name in todo:
        wall = statistics.median(each[name].wall_s for each in rounds)
        cpu = statistics.median(each[name].cpu_s for each in rounds)
        peak = max(each[name].peak_mib for each in rounds)
        speed = statistics.median(each[BASELINE].wall_s / each[name].wall_s for each in rounds)
        print(f"{name:32}{wall:7.2f} s{cpu:7.2f} s{peak:6.0f} MiB{speed:7.1f} x")


if __name__ == "__main__":
    main()
