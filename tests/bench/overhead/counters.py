"""The time to an answer with `--counters`, against Nsight Compute's, on 10,000 launches."""

import json
import os
import signal
import statistics
import subprocess
import time

from . import ncu
from .results import Results, Target
from .tracers import BenchError, Files

LAUNCHES = 10_000
# Nsight Compute is stopped once it has taken this many times as long, since it needs minutes.
PATIENCE = 11


def run_ours(files: Files, program: list[str]) -> tuple[float, int]:
    """The seconds until the report is printed, and the launches that were measured."""
    trace = str(files.scratch / "counters.ltrace")
    start = time.perf_counter()
    run = [files.launchtrace, "run", "--counters", "-o", trace, "--", *program]
    subprocess.run(run, check=True, capture_output=True, timeout=120)
    seconds = time.perf_counter() - start
    show = [files.launchtrace, "show", "--json", trace]
    report = json.loads(subprocess.check_output(show, timeout=120))
    steps = [step for call in report["calls"] for step in call["steps"]]
    if report["totals"]["kernels"] != LAUNCHES or not all(step["counters"] for step in steps):
        raise BenchError(f"--counters missed a kernel or a step (problems: {report['problems']})")
    return seconds, sum(step["counters"]["samples"] for step in steps)


def run_ncu(files: Files, program: list[str], launches: int, patience: float) -> tuple[float, int]:
    """The seconds until it ended or was stopped, and the launches that it had measured by then."""
    log = files.scratch / "ncu.log"
    # It prints its progress only when the results go to a file.
    options = ["--launch-count", str(launches), "-f", "-o", str(files.scratch / "report")]
    start = time.perf_counter()
    with (
        log.open("w") as out,
        subprocess.Popen(
            ncu.command(*options, *program), stdout=out, stderr=out, process_group=0
        ) as process,
    ):
        try:
            if process.wait(patience) != 0:
                raise BenchError(f"ncu failed: {log.read_text()[-600:]}")
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
    return time.perf_counter() - start, log.read_text().count("==PROF== Profiling")


def measure(results: Results, files: Files) -> None:
    program = [str(files.build / "gpu" / "counters"), "many"]
    runs = [run_ours(files, program) for _ in range(3)]
    times, measured = [seconds for seconds, _ in runs], runs[0][1]
    ours = statistics.median(times)
    results.add(
        f"Seconds to an answer with `--counters`, which measures {measured} launches", times
    )
    few, _ = run_ncu(files, program, measured, 120)
    results.add(f"Seconds for ncu to measure {measured} launches", [few])
    every, done = run_ncu(files, program, LAUNCHES, PATIENCE * ours)
    results.add(f"Seconds in which ncu measured {done:,} of the {LAUNCHES:,} launches", [every])
    results.add("Times sooner than that", [every / ours], Target("at least", 10), digits=1)
