"""The cost inside a running program: loop times, with the configurations taking turns."""

import contextlib
import random
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .results import Results, Spread, Target
from .session import Session
from .tracers import LABELS, PROFILERS, BenchError, Files, Tracer

CUDA_WORKLOADS = ["empty", "threads", "small_sorts", "graph", "large_sorts"]
TORCH_WORKLOADS = ["torch", "torch_deep"]
TORCH_PROGRAM = [sys.executable, str(Path(__file__).with_name("torch_loop.py"))]
# One process can be steadily faster than the next, so they are all restarted this often.
ROUNDS_A_PROCESS = 3
FAILURES = (BenchError, OSError, subprocess.SubprocessError)

# Seconds by configuration and then round.
Times = dict[str, dict[int, float]]


class Loops:
    def __init__(self, results: Results, files: Files, configurations: list[str]) -> None:
        self.results = results
        self.files = files
        self.configurations = configurations
        self.times: dict[str, Times] = defaultdict(lambda: defaultdict(dict))
        self.operations: dict[str, int] = {}

    def measure(self, workloads: list[str], rounds: int) -> None:
        for first in range(0, rounds, ROUNDS_A_PROCESS):
            numbers = range(first, min(rounds, first + ROUNDS_A_PROCESS))
            # Writing a report takes nsys longer than all the loops together.
            names = [name for name in self.configurations if name != "nsys" or first == 0]
            if cuda := [workload for workload in workloads if workload in CUDA_WORKLOADS]:
                tracers = [
                    Tracer(n, self.files, pin_cupti=True) for n in names if n not in PROFILERS
                ]
                self.take_turns(tracers, [self.files.workloads], cuda, numbers)
            if torch := [workload for workload in workloads if workload in TORCH_WORKLOADS]:
                tracers = [Tracer(name, self.files) for name in names]
                self.take_turns(tracers, TORCH_PROGRAM, torch, numbers)
        for workload in self.times:
            self.judge(workload)
        self.judge_python_frames()
        self.results.samples["loop_seconds"] = self.times

    def take_turns(
        self, tracers: list[Tracer], program: list[str], workloads: list[str], rounds: range
    ) -> None:
        if not tracers:
            return
        with contextlib.ExitStack() as stack, ThreadPoolExecutor(len(tracers)) as pool:
            started = [stack.enter_context(Session(tracer, program)) for tracer in tracers]
            sessions = [session for session in pool.map(self.start, started) if session]
            replies = []
            for number in rounds:
                for workload in workloads:
                    order = random.Random(f"{number} {workload}").sample(sessions, len(sessions))
                    replies += [(s, workload, number, s.run(workload)) for s in order]
            verified = list(pool.map(self.finish, sessions))
        for session, workload, number, reply in replies:
            if session in verified:
                self.times[workload][session.tracer.name][number] = reply["seconds"]
                self.operations[workload] = reply["operations"]

    def start(self, session: Session) -> Session | None:
        try:
            session.run("one_kernel")
        except FAILURES as error:
            self.results.errors.append(str(error))
            return None
        return session

    def finish(self, session: Session) -> Session | None:
        """A configuration that missed a kernel did less work, so its times are dropped."""
        try:
            session.finish()
            session.verify()
        except FAILURES as error:
            self.results.errors.append(str(error))
            return None
        return session

    def pairs(self, workload: str, name: str, base: str) -> list[tuple[float, float]]:
        times = self.times[workload]
        ours, theirs = times.get(name, {}), times.get(base, {})
        return [(ours[number], theirs[number]) for number in ours if number in theirs]

    def ratios(self, workload: str, name: str, base: str) -> list[float]:
        return [ours / theirs for ours, theirs in self.pairs(workload, name, base)]

    def judge(self, workload: str) -> None:
        self.results.slowdowns[workload] = {
            name: Spread.of(ratios)
            for name in self.times[workload]
            if (ratios := self.ratios(workload, name, "untraced"))
        }
        for name, base, target in targets(workload):
            measure = f"{workload}: {LABELS[name]} ÷ {LABELS[base]}"
            self.results.add(measure, self.ratios(workload, name, base), target, digits=3)
        if workload in ("empty", "small_sorts", *TORCH_WORKLOADS):
            measure = f"{workload}: µs that `--stacks` adds to an operation"
            target = Target("at most", 2) if workload in CUDA_WORKLOADS else None
            self.results.add(measure, self.added(workload, "stacks", "kernels"), target)
        if workload in TORCH_WORKLOADS:
            for name in ("stacks", "profiler-stacks"):
                measure = f"{workload}: µs an operation over untraced, {LABELS[name]}"
                self.results.add(measure, self.added(workload, name, "untraced"), None)

    def added(self, workload: str, name: str, base: str) -> list[float]:
        pairs = self.pairs(workload, name, base)
        return [(ours - theirs) * 1e6 / self.operations[workload] for ours, theirs in pairs]

    def judge_python_frames(self) -> None:
        """The two workloads have the same native stack, and differ in their Python frames alone."""
        if all(workload in self.times for workload in TORCH_WORKLOADS):
            shallow, deep = (self.added(name, "stacks", "kernels") for name in TORCH_WORKLOADS)
            added = [more - less for less, more in zip(shallow, deep, strict=True)]
            self.results.add(
                "µs that 50 Python frames add to a launch", added, Target("at most", 2)
            )


def targets(workload: str) -> list[tuple[str, str, Target | None]]:
    if workload == "large_sorts":
        return [(name, "floor", Target("at most", 1.01)) for name in ("none", "kernels", "all")]
    near_floor = ("kernels", "floor", Target("at most", 1.08))
    if workload == "graph":
        return [near_floor, ("none", "untraced", Target("at most", 1.05))]
    return [
        near_floor,
        # What CUPTI's callbacks cost by themselves, and what is left for the tracer.
        ("both", "floor", None),
        ("kernels", "both", None),
        ("kernels", "nsys", Target("below", 1)),
        ("none", "callbacks", Target("at most", 1.08)),
    ]
