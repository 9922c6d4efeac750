#!/usr/bin/env python3
"""Measures how `show`, `compare` and `check` scale from 1 to 10 million launches. It needs no GPU.

The traces are synthetic. LAUNCHTRACE and SYNTHETIC name release builds of launchtrace and of the
generator; cargo builds whichever is not given. Time is CPU time, and the two sizes take turns, so
that a busy machine slows them alike.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import usage

ROOT = Path(__file__).resolve().parents[2]
GROWTH = 10
MOST_TIME_GROWTH = 12
MOST_BYTES_A_LAUNCH = 64
SHAPES = {
    "calls": "21 distinct calls of 2 to 8 kernels, each followed by a wait",
    "distinct": "the same with 100,000 distinct calls",
    "single": "calls of one kernel",
    "loop": "an unmarked loop, which is a single call",
    "irregular": "a single call of kernels in random order",
}
VERBS = ["show", "compare", "check"]


@dataclass(frozen=True)
class Command:
    arguments: list[str | Path]
    launches: int


@dataclass(frozen=True)
class Run:
    cpu_s: float
    bytes_a_launch: float


def tool(variable: str, target: list[str]) -> str:
    if given := os.environ.get(variable):
        return given
    build = ["cargo", "build", "--release", "--message-format=json-render-diagnostics", *target]
    messages = map(json.loads, subprocess.check_output(build, cwd=ROOT).splitlines())
    return str([message["executable"] for message in messages if message.get("executable")][-1])


def measure(command: Command) -> Run:
    cost = usage.measure(command.arguments)
    return Run(cost.cpu_s, cost.peak_bytes / command.launches)


@dataclass(frozen=True)
class Tools:
    launchtrace: str
    synthetic: str

    def generate(self, shape: str, launches: int, trace: Path, *variant: str) -> None:
        subprocess.run([self.synthetic, shape, str(launches), trace, *variant], check=True)
        show: list[str | Path] = [self.launchtrace, "show", trace, "--summary", "--json"]
        summary = json.loads(subprocess.check_output(show))
        # The generator finishes the call that it is in.
        if not (summary["complete"] and 0 <= summary["totals"]["confirmed"] - launches < 10):
            raise SystemExit(f"{trace} does not read as {launches} launches: {summary}")

    def prepare(self, shape: str, launches: int, directory: Path) -> dict[str, Command]:
        old, new, snapshot = (directory / f"{launches}.{end}" for end in ("old", "new", "snap"))
        self.generate(shape, launches, old)
        self.generate(shape, launches, new, "changed")
        check: list[str | Path] = [self.launchtrace, "check", "--snapshot", snapshot, old]
        subprocess.run([*check, "--update"], check=True, stdout=subprocess.DEVNULL)
        return {
            "show": Command([self.launchtrace, "show", old], launches),
            "compare": Command([self.launchtrace, "compare", old, new], 2 * launches),
            "check": Command(check, launches),
        }


def row(shape: str, verb: str, rounds: list[tuple[Run, Run]]) -> str:
    times = [statistics.median(run.cpu_s for run in runs) for runs in zip(*rounds, strict=True)]
    sizes = [max(run.bytes_a_launch for run in runs) for runs in zip(*rounds, strict=True)]
    growth = statistics.median(large.cpu_s / small.cpu_s for small, large in rounds)
    misses = {"time": growth > MOST_TIME_GROWTH, "memory": max(sizes) > MOST_BYTES_A_LAUNCH}
    missed = ", ".join(name for name, is_missed in misses.items() if is_missed)
    cells = [shape, verb, *(f"{time:.2f} s" for time in times), f"{growth:.1f} x"]
    return table_line([*cells, *(f"{size:.0f}" for size in sizes), missed])


def table_line(cells: list[str]) -> str:
    return "| " + " | ".join(f"{cell:>10}" for cell in cells) + " |"


def parse_arguments() -> argparse.Namespace:
    shapes = "; ".join(f"{name}: {meaning}" for name, meaning in SHAPES.items())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES, help=shapes)
    parser.add_argument("--verbs", nargs="+", choices=VERBS, default=VERBS)
    parser.add_argument("--launches", type=int, default=1_000_000, help="in the smaller traces")
    parser.add_argument("--rounds", type=int, default=3)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    example = ["-p", "launchtrace-format", "--features", "files", "--example", "synthetic_scale"]
    tools = Tools(tool("LAUNCHTRACE", []), tool("SYNTHETIC", example))
    sizes = [arguments.launches, GROWTH * arguments.launches]
    print(f"Synthetic traces of {sizes[0]:,} and {sizes[1]:,} launches; `compare` reads two.")
    print(f"Median CPU time of {arguments.rounds} rounds, and peak resident bytes a launch read.")
    print(f"Targets: time grows at most {MOST_TIME_GROWTH} x; {MOST_BYTES_A_LAUNCH} bytes.\n")
    headings = ["trace", "verb", "CPU small", "CPU large", "growth", "B small", "B large", "missed"]
    print(table_line(headings), table_line(["--:"] * len(headings)), sep="\n")
    for shape in arguments.shapes:
        with tempfile.TemporaryDirectory() as directory:
            small, large = (tools.prepare(shape, size, Path(directory)) for size in sizes)
            for verb in arguments.verbs:
                rounds = [
                    (measure(small[verb]), measure(large[verb])) for _ in range(arguments.rounds)
                ]
                print(row(shape, verb, rounds), flush=True)


if __name__ == "__main__":
    main()
