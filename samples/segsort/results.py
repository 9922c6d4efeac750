#!/usr/bin/env python3
"""Measures CUB's segmented sorts against the LRB sample, and prints Markdown tables.

record     runs segsort untraced and traced, and keeps everything in DIR (needs a GPU)
report     prints the tables from what `record` left in DIR
code-size  compiles each backend alone into DIR, and prints its build time and code size
"""

import argparse
import json
import resource
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SOURCES = Path(__file__).resolve().parent
CALLS = 51
ABSENT = "n/a"
WORKLOADS = ("uniform", "skewed", "few", "large")
TRACE_MODES = {"direct": "direct", "captured": "replay"}

BACKENDS = {
    "cub": ("DeviceSegmentedSort", "--backend cub"),
    "radix": ("DeviceSegmentedRadixSort", "--backend radix"),
    "lrb-readback": ("LRB, read-back", "--backend lrb --overflow readback"),
    "lrb-device": ("LRB, on device", "--backend lrb --overflow device"),
}
TRANSLATION_UNITS = {
    "DeviceSegmentedSort": "cub_segmented_sort.cu",
    "DeviceSegmentedRadixSort": "cub_segmented_radix_sort.cu",
    "LRB": "lrb/lrb.cu",
}

GRIDS = ("sm:8", "sm:32", "sm:128", "waves:1", "waves:2", "waves:4")
GRID_WORKLOADS = ("uniform", "skewed", "few")
GRID_ARGUMENTS = f"--backend lrb --overflow device --workload {','.join(GRID_WORKLOADS)}"
TIER_TYPES = {"warp": "WarpTier", "small": "SmallTier"}


class ResultsError(Exception):
    """A failure to report in one line."""


@dataclass(frozen=True)
class Run:
    """One segsort process. It leaves NAME.jsonl, NAME.log and, if traced, NAME.ltrace."""

    name: str
    arguments: str
    traced: bool


def traced_backend_run(backend: str) -> str:
    return f"{backend}-traced"


def traced_grid_run(grid: str) -> str:
    return f"grid-{grid.replace(':', '-')}-traced"


def planned_runs() -> list[Run]:
    runs = []
    for backend, (_, arguments) in BACKENDS.items():
        runs.append(Run(backend, f"{arguments} --mode both", traced=False))
        runs.append(Run(traced_backend_run(backend), f"{arguments} --mode both", traced=True))
    # Untraced, only the whole call is timed, so one tier varies at a time.
    for tier in TIER_TYPES:
        varied = f"--{tier}-grid {','.join(GRIDS)} --mode both --count-idle"
        runs.append(Run(f"grid-{tier}", f"{GRID_ARGUMENTS} {varied}", traced=False))
    # A trace times each kernel, so the tiers vary together. It folds grids, hence one trace each.
    for grid in GRIDS:
        varied = " ".join(f"--{tier}-grid {grid}" for tier in TIER_TYPES)
        runs.append(Run(traced_grid_run(grid), f"{GRID_ARGUMENTS} {varied}", traced=True))
    return runs


def record(segsort: str, launchtrace: str, directory: Path) -> None:
    """Makes every run even if one fails, since the others may tell why."""
    directory.mkdir(parents=True, exist_ok=True)
    failed = []
    for run in planned_runs():
        command = [segsort, *run.arguments.split(), "--repeat", str(CALLS), "--json"]
        if run.traced:
            trace = directory / f"{run.name}.ltrace"
            command = [launchtrace, "--timing", "all", "-o", str(trace), "--", *command]
        started = time.monotonic()
        with (
            (directory / f"{run.name}.jsonl").open("w") as output,
            (directory / f"{run.name}.log").open("w") as log,
        ):
            print(f"$ {shlex.join(command)}", file=log, flush=True)
            status = subprocess.run(command, stdout=output, stderr=log, check=False).returncode
        print(f"{run.name}: status {status}, {time.monotonic() - started:.1f} s", file=sys.stderr)
        if status != 0:
            failed.append(run.name)
    if failed:
        raise ResultsError(f"{', '.join(failed)} failed: see the .log and .jsonl in {directory}")


def output_of(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise ResultsError(f"`{shlex.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout


class Recordings:
    """What `record` left in a directory."""

    def __init__(self, launchtrace: str, directory: Path) -> None:
        self._cases: dict[str, list[Json]] = {}
        self._calls: dict[str, list[Json]] = {}
        for run in planned_runs():
            lines = (directory / f"{run.name}.jsonl").read_text().splitlines()
            self._cases[run.name] = [json.loads(line) for line in lines]
            if any(case["status"] == "wrong_result" for case in self._cases[run.name]):
                raise ResultsError(f"{run.name}.jsonl holds a wrong result")
            if run.traced:
                trace = directory / f"{run.name}.ltrace"
                shown = json.loads(output_of([launchtrace, "show", str(trace), "--json"]))
                if not shown["complete"]:
                    raise ResultsError(f"{trace} is not complete: see `launchtrace show`")
                self._calls[run.name] = shown["calls"]

    def cases(self, run: str, workload: str, mode: str) -> list[Json]:
        """segsort's own lines, in the order they ran."""
        found = [c for c in self._cases[run] if (c["workload"], c["mode"]) == (workload, mode)]
        if not found:
            raise ResultsError(f"{run}.jsonl has no {mode} case for {workload}")
        return found

    def call(self, run: str, workload: str, mode: str) -> Json:
        """The entry into which all the traced calls of one case folded."""
        calls: list[Json] = [
            call
            for call in self._calls[run]
            if workload in call["path"] and call["mode"] == TRACE_MODES[mode]
        ]
        for call in calls:
            if call["count"] == CALLS:
                return call
        counts = [call["count"] for call in calls]
        raise ResultsError(f"{run}.ltrace: {workload}, {mode}: counts are {counts}, not {CALLS}")


def print_table(title: str, columns: str, rows: Iterable[Sequence[object]], note: str = "") -> None:
    """`columns` is separated by `|`. One that starts with `>` is aligned to the right."""
    names = columns.split("|")
    print(f"### {title}\n")
    if note:
        print(f"{note}\n")
    print("| " + " | ".join(name.removeprefix(">") for name in names) + " |")
    print("|" + "|".join("--:" if name.startswith(">") else "---" for name in names) + "|")
    for row in rows:
        cells = [f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row]
        print("| " + " | ".join(cells + [""] * (len(names) - len(cells))) + " |")
    print()


def number(value: float | None, decimals: int = 1) -> str:
    return ABSENT if value is None else f"{value:,.{decimals}f}"


def median_us(times_ns: Json | None) -> str:
    return number(times_ns["median"] / 1000 if times_ns else None)


def own_time_us(case: Json) -> str:
    return number(case["gpu_us"]["median"] if case["gpu_us"] else None)


def print_workloads(recordings: Recordings) -> None:
    cases = [recordings.cases("cub", workload, "direct")[0] for workload in WORKLOADS]
    rows = [(case["workload"], case["segments"], case["keys"]) for case in cases]
    print_table("Workloads", "Workload|>Segments|>32-bit keys", rows)


def summary_row(recordings: Recordings, workload: str, backend: str, mode: str) -> list[object]:
    row: list[object] = [workload, BACKENDS[backend][0]]
    untraced = recordings.cases(backend, workload, mode)[0]
    if untraced["status"] == "capture_failed":
        return [*row, "capture fails"]
    run = traced_backend_run(backend)
    call = recordings.call(run, workload, mode)
    kinds = [step["kind"] for step in call["steps"]]
    row += [kinds.count(kind) for kind in ("kernel", "memset", "copy", "sync")]
    traced = recordings.cases(run, workload, mode)[0]
    return [*row, own_time_us(untraced), own_time_us(traced), median_us(call["span_ns"])]


def print_summary(recordings: Recordings, mode: str) -> None:
    print_table(
        f"{mode.capitalize()} calls",
        "Workload|Backend|>Kernels|>Memsets|>Copies|>Waits|>Untraced µs|>Traced µs|>GPU span µs",
        [summary_row(recordings, w, backend, mode) for w in WORKLOADS for backend in BACKENDS],
        f"Medians of {CALLS} calls. Untraced and traced are segsort's own times, between two CUDA "
        "events. Counts and span are from the trace.",
    )


def step_row(step: Json) -> list[object]:
    time_us = median_us(step.get("time_ns"))
    if step["kind"] != "kernel":
        return [step["kind"], "", "", "", "", "", time_us]
    per_sm = step["blocks_per_sm"]
    shape = [step["grid"][0], step["block"][0], step["registers"]]
    occupancy = [ABSENT if per_sm is None else per_sm, number(step["waves"], 2)]
    return [f"`{step['name']}`", *shape, *occupancy, time_us]


def print_steps(recordings: Recordings, workload: str) -> None:
    rows = []
    for backend, (title, _) in BACKENDS.items():
        steps = recordings.call(traced_backend_run(backend), workload, "direct")["steps"]
        rows += [["" if i else title, *step_row(step)] for i, step in enumerate(steps)]
    print_table(
        f"Steps of a direct call: {workload}",
        "Backend|Step|>Grid|>Block|>Registers|>Blocks per SM|>Waves|>Median µs",
        rows,
    )


def grid_row(recordings: Recordings, tier: str, workload: str, grid: str) -> list[object]:
    direct, captured = (
        recordings.cases(f"grid-{tier}", workload, mode)[GRIDS.index(grid)] for mode in TRACE_MODES
    )
    counts = direct["tiers"][tier]
    steps = recordings.call(traced_grid_run(grid), workload, "direct")["steps"]
    kernel = next(s for s in steps if s["kind"] == "kernel" and TIER_TYPES[tier] in s["full_name"])
    return [
        *(workload, f"`{counts['grid']}`", counts["blocks"], counts["idle"]),
        *(number(kernel["waves"], 2), median_us(kernel["time_ns"])),
        *(own_time_us(direct), own_time_us(captured)),
    ]


def print_grids(recordings: Recordings, tier: str) -> None:
    print_table(
        f"Grids of the {tier} tier",
        "Workload|Grid|>Blocks|>Idle blocks|>Waves|>Kernel µs|>Direct call µs|>Captured call µs",
        [grid_row(recordings, tier, w, grid) for w in GRID_WORKLOADS for grid in GRIDS],
        "`sm:N` is N blocks for each SM, and `waves:N` is N times the blocks that the GPU holds at "
        "once. The kernel's time is traced. The calls' are untraced, with `--overflow device` and "
        "the other tiers at their defaults.",
    )


def report(launchtrace: str, directory: Path) -> None:
    recordings = Recordings(launchtrace, directory)
    print_workloads(recordings)
    for mode in TRACE_MODES:
        print_summary(recordings, mode)
    for workload in WORKLOADS:
        print_steps(recordings, workload)
    for tier in TIER_TYPES:
        print_grids(recordings, tier)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def code_size(nvcc: str, arch: str, launchtrace: str, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    flags = ["-std=c++17", "-O3", f"-arch={arch}"]
    rows = []
    for title, source in TRANSLATION_UNITS.items():
        target = directory / f"{Path(source).stem}.o"
        before = children_cpu_seconds()
        output_of([nvcc, *flags, f"-I{SOURCES}", "-c", str(SOURCES / source), "-o", str(target)])
        seconds = children_cpu_seconds() - before
        kernels = json.loads(output_of([launchtrace, "kernels", str(target), "--json"]))["kernels"]
        entries = [entry for kernel in kernels for entry in kernel["entries"]]
        code_bytes = sum(entry["code_bytes"] for entry in entries if entry["kind"] == "sass")
        rows.append((title, len(kernels), code_bytes, number(seconds)))
    print_table(
        "Compiled code",
        "Backend|>Kernels|>SASS bytes|>Build, CPU seconds",
        rows,
        f"Each is one `nvcc {' '.join(flags)} -c` that serves 32- and 64-bit keys in both "
        "directions. CUB compiles kernels for each direction; LRB takes it as an argument.",
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("verb", choices=("record", "report", "code-size"))
    parser.add_argument("directory", metavar="DIR", type=Path)
    segsort = SOURCES.parents[1] / "build/samples/segsort"
    parser.add_argument("--segsort", default=str(segsort), help="default: build/samples/segsort")
    parser.add_argument("--launchtrace", default="launchtrace", help="default: from PATH")
    parser.add_argument("--nvcc", default="nvcc", help="default: from PATH")
    parser.add_argument("--arch", default="sm_90", help="for code-size; default: sm_90")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    try:
        if arguments.verb == "record":
            record(arguments.segsort, arguments.launchtrace, arguments.directory)
        elif arguments.verb == "report":
            report(arguments.launchtrace, arguments.directory)
        else:
            code_size(arguments.nvcc, arguments.arch, arguments.launchtrace, arguments.directory)
    except (ResultsError, OSError, json.JSONDecodeError) as error:
        sys.exit(f"results.py: {error}")


if __name__ == "__main__":
    main()
