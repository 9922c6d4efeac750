#!/usr/bin/env python3
"""Counts false and missed verdicts on time: verdicts.py LAUNCHTRACE DIRECTORY...

Each directory is a sweep of a program whose changes are known. Its copies are all the same:

    launchtrace sweep -p planted=no,yes -p copy=1,2 -o DIRECTORY \\
        -- build/gpu/planted {planted} {copy}

Copy 2 is set against copy 1, 4 against 3 and so on, and each planted copy against the plain one.
So within either kind no run serves two pairs, though the calls of one pair do share its runs.
"""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

MODES = ("direct", "replay")
Json = dict[str, Any]


def report(launchtrace: str, directory: str, baseline: str) -> Json:
    command = [launchtrace, "sweep", directory, "--baseline", baseline, "--json"]
    parsed: Json = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    if not parsed["complete"]:
        sys.exit(f"the sweep in {directory} is not complete")
    return parsed


def trends(sweep: Json, name: str, value: str) -> Iterator[tuple[str, str]]:
    """The mode and the verdict of each span of the configurations that have this value."""
    for call in sweep["calls"]:
        for entry in call["configurations"]:
            if sweep["configurations"][entry["configuration"]]["parameters"][name] == value:
                yield from ((mode, entry[mode]["change"]["trend"]) for mode in MODES)


def main(launchtrace: str, *directories: str) -> None:
    same: Counter[tuple[str, str]] = Counter()
    planted: Counter[tuple[str, str]] = Counter()
    for directory in directories:
        sweep = report(launchtrace, directory, "planted=no")
        planted.update(trends(sweep, "planted", "yes"))
        copies = next(it["values"] for it in sweep["plan"]["parameters"] if it["name"] == "copy")
        for first, second in zip(copies[::2], copies[1::2], strict=False):
            same.update(trends(report(launchtrace, directory, f"copy={first}"), "copy", second))
    for mode in MODES:
        pairs = [sum(n for (of, _), n in it.items() if of == mode) for it in (same, planted)]
        marked = same[mode, "faster"] + same[mode, "slower"]
        print(f"{mode}: {marked} of {pairs[0]} unchanged spans were marked as changed")
        print(f"{mode}: {planted[mode, 'slower']} of {pairs[1]} planted changes were found")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
