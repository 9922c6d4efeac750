#!/usr/bin/env python3
"""Times each export of a trace against only reading it: exports.py LAUNCHTRACE TRACE

`cargo run --release --example synthetic DIRECTORY 1000000` makes up large traces to try.
"""

import os
import sys
import tempfile
from pathlib import Path

ROUNDS = 3


def measure(command):
    """The processor time in seconds, and the peak memory in MB."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(
        os.posix_spawnp(command[0], command, os.environ, file_actions=quiet), 0
    )
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main(launchtrace, trace):
    with tempfile.TemporaryDirectory() as directory:
        outputs = [Path(directory, f"export.{form}") for form in ["html", "csv", "pftrace"]]
        commands = [[launchtrace, "show", trace, "--summary"]]
        commands += [[launchtrace, "export", trace, "-o", str(output)] for output in outputs]
        rounds = [[measure(command) for command in commands] for _ in range(ROUNDS)]
        (time, memory), *exports = (min(runs) for runs in zip(*rounds, strict=True))
        print(f"reading: {time:.2f} s, {memory:.0f} MB")
        for output, (its_time, its_memory) in zip(outputs, exports, strict=True):
            ratios = f"time ×{its_time / time:.1f}, memory ×{its_memory / memory:.1f}"
            print(f"{output.name}: {ratios}, {output.stat().st_size / 1e6:.2f} MB written")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
