#!/usr/bin/env python3
"""Times each export of a trace against only reading it: exports.py LAUNCHTRACE TRACE

`cargo run --release --example synthetic DIRECTORY 1000000` makes up large traces to try.
"""

import sys
import tempfile
from pathlib import Path

from usage import measure

ROUNDS = 3


def main(launchtrace: str, trace: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        forms = ["html", "csv", "parquet", "pftrace"]
        outputs = [Path(directory, f"export.{form}") for form in forms]
        commands = [[launchtrace, "show", trace, "--summary"]]
        commands += [[launchtrace, "export", trace, "-o", str(output)] for output in outputs]
        rounds = [[measure(command) for command in commands] for _ in range(ROUNDS)]
        reading, *exports = (min(runs) for runs in zip(*rounds, strict=True))
        print(f"reading: {reading.cpu_s:.2f} s, {reading.peak_bytes / 1e6:.0f} MB")
        for output, export in zip(outputs, exports, strict=True):
            time, memory = export.cpu_s / reading.cpu_s, export.peak_bytes / reading.peak_bytes
            ratios = f"time ×{time:.1f}, memory ×{memory:.1f}"
            print(f"{output.name}: {ratios}, {output.stat().st_size / 1e6:.2f} MB written")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
