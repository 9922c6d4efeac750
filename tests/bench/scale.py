#!/usr/bin/env python3
"""Measures how reading scales, on synthetic traces. It needs no GPU.

LAUNCHTRACE and SYNTHETIC name release builds of launchtrace and of the generator; cargo builds
whichever is not given. Time is CPU time on one core. The commands of one ratio take turns, so that
a busy machine slows them alike.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from usage import measure

ROOT = Path(__file__).resolve().parents[2]
MILLION = 1_000_000
MIB = 1 << 20
ONE_CORE = "RAYON_NUM_THREADS"
VERBS = ["show", "compare", "check", "check --update", "export"]
# The shapes of trace that `growth` makes ten times as large, each with its launches before that.
GROWN = {
    "calls": 100_000,
    "irregular": 100_000,
    "threads": 40_000,
    "streams": 40_000,
    "graphs": 100_000,
    "processes": 100_000,
    "distinct": 100_000,
    "replays": 100 * MILLION,
}

Command = Sequence[str | Path]
Rows = Iterator[list[str]]


@dataclass(frozen=True)
class Bench:
    launchtrace: str
    synthetic: str
    baseline: str | None
    traces: list[Path]
    shapes: list[str]
    largest: int
    rounds: int
    directory: Path

    def trace(self, shape: str, launches: int, *variant: str) -> Path:
        path = self.directory / "-".join([shape, str(launches), *variant])
        if not path.exists():
            subprocess.run([self.synthetic, shape, str(launches), path, *variant], check=True)
            show: Command = [self.launchtrace, "show", path, "--summary", "--json"]
            summary = json.loads(subprocess.check_output(show))
            # The generator finishes the round that it is in.
            excess = summary["totals"]["kernels"] - launches
            if not (summary["complete"] and 0 <= excess <= launches // 100):
                raise SystemExit(f"{path} does not read as {launches} launches: {summary}")
        return path

    def verbs(self, shape: str, launches: int, *variant: str) -> dict[str, Command]:
        """A command for each of VERBS. The trace's snapshot is written first."""
        trace = self.trace(shape, launches, *variant)
        check: Command = ["check", "--snapshot", trace.with_suffix(".snap"), trace]
        measure([self.launchtrace, *check, "--update"])
        arguments: list[Command] = [
            ["show", trace],
            ["compare", trace, self.trace(shape, launches, *variant, "changed")],
            check,
            [*check, "--update"],
            ["export", trace, "-o", trace.with_suffix(".csv")],
        ]
        return dict(zip(VERBS, ([self.launchtrace, *words] for words in arguments), strict=True))

    def ratio(self, over: Command, under: Command) -> list[str]:
        """The median times of the two commands, and the median of each round's ratio."""
        rounds = [(measure(over).cpu_s, measure(under).cpu_s) for _ in range(self.rounds)]
        times = [f"{statistics.median(times):.2f} s" for times in zip(*rounds, strict=True)]
        return [*times, f"{statistics.median(a / b for a, b in rounds):.1f}×"]


def memory(bench: Bench) -> Rows:
    """Peak memory over 21 distinct calls, at sizes that grow tenfold."""
    yield ["Launches", "Timing", "`show`", "`compare`", "`check`"]
    for launches in (bench.largest // 100, bench.largest // 10, bench.largest):
        for variant in ([], ["untimed"]):
            commands = bench.verbs("calls", launches, *variant)
            peaks = (measure(commands[verb]).peak_bytes for verb in ("show", "compare", "check"))
            timing = "none" if variant else "kernels"
            yield [f"{launches:,}", timing, *(f"{peak / MIB:.0f} MiB" for peak in peaks)]


def speed(bench: Bench) -> Rows:
    """The time of `show`, and that of --baseline on the same trace."""
    yield ["Trace", "Time"] if bench.baseline is None else ["Trace", "Baseline", "Time", "Faster"]
    timed = [bench.trace(shape, bench.largest // 10) for shape in ("calls", "single", "loop")]
    for trace in [*timed, bench.trace("replays", bench.largest, "untimed"), *bench.traces]:
        show: Command = [bench.launchtrace, "show", trace]
        if bench.baseline is None:
            yield [trace.name, f"{min(measure(show) for _ in range(bench.rounds)).cpu_s:.2f} s"]
        else:
            yield [trace.name, *bench.ratio([bench.baseline, "show", trace], show)]


def growth(bench: Bench) -> Rows:
    """The time of each verb with ten times as many of one thing, over its time before."""
    yield ["Ten times the", "Launches", *(f"`{verb}`" for verb in VERBS)]
    for shape in bench.shapes:
        launches, variant = GROWN[shape], ["untimed"] * (shape == "replays")
        large, small = (bench.verbs(shape, size, *variant) for size in (10 * launches, launches))
        # The rows of a billion launches would fill a disk.
        verbs = [verb for verb in VERBS if (shape, verb) != ("replays", "export")]
        ratios = {verb: bench.ratio(large[verb], small[verb])[-1] for verb in verbs}
        yield [shape, f"{10 * launches:,}", *(ratios.get(verb, "") for verb in VERBS)]


def names(bench: Bench) -> Rows:
    """Peak memory with a million numbered names of ranges, on all cores."""
    yield ["Command", "Peak memory"]
    trace = bench.trace("numbered", 2 * MILLION)
    commands = bench.verbs("numbered", 2 * MILLION)
    for suffix in (".parquet", ".pftrace", ".html"):
        export: Command = ["export", trace, "-o", trace.with_suffix(suffix)]
        commands[f"export -o *{suffix}"] = [bench.launchtrace, *export]
    for option in ("--json", "--launches"):
        commands[f"show {option}"] = [*commands["show"], option]
    for verb, command in commands.items():
        peak = measure(["env", "-u", ONE_CORE, *command]).peak_bytes
        yield [f"`{verb}`", f"{peak / MILLION:.0f} MB"]


def size(bench: Bench) -> Rows:
    """The size of the rows of one trace as CSV and as Parquet."""
    yield ["Trace", "CSV", "Parquet", "Smaller"]
    for trace in [bench.trace(shape, bench.largest // 100) for shape in ("calls", "mixed")]:
        outputs = [trace.with_suffix(suffix) for suffix in (".csv", ".parquet")]
        for output in outputs:
            measure([bench.launchtrace, "export", trace, "-o", output])
        csv, parquet = (output.stat().st_size / MILLION for output in outputs)
        yield [trace.name, f"{csv:.1f} MB", f"{parquet:.1f} MB", f"{csv / parquet:.1f}×"]


SECTIONS: dict[str, Callable[[Bench], Rows]] = {
    section.__name__: section for section in (memory, speed, growth, names, size)
}


def tool(variable: str, target: list[str]) -> str:
    if given := os.environ.get(variable):
        return given
    build = ["cargo", "build", "--release", "--message-format=json-render-diagnostics", *target]
    messages = map(json.loads, subprocess.check_output(build, cwd=ROOT).splitlines())
    return str([message["executable"] for message in messages if message.get("executable")][-1])


def print_row(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--baseline", help="another build of launchtrace, to compare speeds with")
    parser.add_argument("--traces", nargs="+", type=Path, default=[], help="more traces to time")
    parser.add_argument("--shapes", nargs="+", choices=GROWN, default=list(GROWN), help="to grow")
    parser.add_argument("--launches", type=int, default=100 * MILLION, help="in the largest trace")
    parser.add_argument("--rounds", type=int, default=3)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    writer = ["-p", "launchtrace-synthetic"]
    launchtrace, synthetic = tool("LAUNCHTRACE", []), tool("SYNTHETIC", writer)
    os.environ[ONE_CORE] = "1"
    with tempfile.TemporaryDirectory() as directory:
        bench = Bench(
            launchtrace,
            synthetic,
            arguments.baseline,
            arguments.traces,
            arguments.shapes,
            arguments.launches,
            arguments.rounds,
            Path(directory),
        )
        for section in (SECTIONS[name] for name in arguments.sections):
            print(f"\n{section.__doc__}\n")
            rows = section(bench)
            headings = next(rows)
            print_row(headings)
            print_row(["---"] + ["--:"] * (len(headings) - 1))
            for row in rows:
                print_row(row)


if __name__ == "__main__":
    main()
