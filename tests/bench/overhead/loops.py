"""The cost inside a running program: loop times, with the configurations taking turns."""

import contextlib
import dataclasses
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .results import Results, Spread, Target
from .session import Session
from .tracers import LABELS, PROFILERS, BenchError, Files, Tracer

GRAPH_WORKLOADS = ["graph", "branches", "update", "large_update"]
CUDA_WORKLOADS = ["empty", "threads", "small_sorts", "allocations", *GRAPH_WORKLOADS]
CUDA_WORKLOADS += ["large_sorts"]
# Short loops that differ in their Python frames alone, and how often they run for each round.
FRAME_WORKLOADS = ["torch_shallow", "torch_deep"]
SHORT_ROUNDS = 4
FRAME_CONFIGURATIONS = ["untraced", "kernels", "stacks", "profiler-stacks"]
TORCH_WORKLOADS = ["torch", *FRAME_WORKLOADS]
TORCH_PROGRAM = [sys.executable, str(Path(__file__).with_name("torch_loop.py"))]
# One process can be steadily faster than the next, so they are all restarted this often.
ROUNDS_A_PROCESS = 3
FAILURES = (BenchError, OSError, subprocess.SubprocessError)

# Seconds by configuration and then round.
Times = dict[str, dict[int, float]]


@dataclasses.dataclass
class Turns:
    """One process's loops. They count only once its kernels have been counted."""

    name: str
    replies: list[tuple[str, int, dict[str, Any]]]
    verified: Future[Session | None]


class Loops:
    def __init__(self, results: Results, files: Files, configurations: list[str]) -> None:
        self.results = results
        self.files = files
        self.configurations = configurations
        self.times: dict[str, Times] = defaultdict(lambda: defaultdict(dict))
        self.operations: dict[str, int] = {}
        self.sessions = contextlib.ExitStack()
        self.pool = ThreadPoolExecutor(2 * len(LABELS))
        self.turns: list[Turns] = []

    def measure(self, workloads: list[str], rounds: int) -> None:
        with self.pool, self.sessions:
            for first in range(0, rounds, ROUNDS_A_PROCESS):
                self.measure_rounds(workloads, range(first, min(rounds, first + ROUNDS_A_PROCESS)))
            for turns in self.turns:
                for workload, number, reply in turns.replies if turns.verified.result() else []:
                    self.times[workload][turns.name][number] = reply["seconds"]
                    self.operations[workload] = reply["operations"]
        for workload in self.times:
            self.judge(workload)
        self.judge_python_frames()
        self.results.samples["loop_seconds"] = self.times

    def measure_rounds(self, workloads: list[str], rounds: range) -> None:
        # Writing a report takes nsys longer than all the loops together.
        names = [name for name in self.configurations if name != "nsys" or rounds.start == 0]
        if cuda := [workload for workload in workloads if workload in CUDA_WORKLOADS]:
            files = self.fresh_files()
            tracers = [Tracer(n, files, pin_cupti=True) for n in names if n not in PROFILERS]
            self.take_turns(tracers, [files.workloads], cuda, rounds)
        if "torch" in workloads:
            files = self.fresh_files()
            self.take_turns([Tracer(n, files) for n in names], TORCH_PROGRAM, ["torch"], rounds)
        if short := [workload for workload in workloads if workload in FRAME_WORKLOADS]:
            files = self.fresh_files()
            tracers = [Tracer(name, files) for name in names if name in FRAME_CONFIGURATIONS]
            more = range(SHORT_ROUNDS * rounds.start, SHORT_ROUNDS * rounds.stop)
            self.take_turns(tracers, TORCH_PROGRAM, short, more)

    def fresh_files(self) -> Files:
        scratch = Path(tempfile.mkdtemp(dir=self.files.scratch))
        return dataclasses.replace(self.files, scratch=scratch)

    def take_turns(
        self, tracers: list[Tracer], program: list[str], workloads: list[str], rounds: range
    ) -> None:
        started = [self.sessions.enter_context(Session(tracer, program)) for tracer in tracers]
        ready = self.pool.map(lambda session: self.run(session, "one_kernel"), started)
        sessions = [session for session, reply in zip(started, ready, strict=True) if reply]
        replies = defaultdict(list)
        for number in rounds:
            for workload in workloads:
                order = random.Random(f"{number} {workload}").sample(sessions, len(sessions))
                for session in order:
                    if reply := self.run(session, workload):
                        replies[session].append((workload, number, reply))
                    else:
                        sessions.remove(session)
        ended = [
            Turns(s.tracer.name, replies[s], self.pool.submit(self.finish, s)) for s in sessions
        ]
        self.turns += ended
        # The next rounds need not wait for nsys, which no longer uses the GPU.
        for turns in ended:
            if turns.name != "nsys":
                turns.verified.result()

    def run(self, session: Session, workload: str) -> dict[str, Any] | None:
        """A configuration that fails is reported, and the others go on without it."""
        try:
            return session.run(workload)
        except FAILURES as error:
            self.results.errors.append(str(error))
            return None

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
        """Both loops run in one process, so that its own speed cancels."""
        if all(workload in self.times for workload in FRAME_WORKLOADS):
            shallow, deep = (self.times[name].get("stacks", {}) for name in FRAME_WORKLOADS)
            added = [(deep[n] - shallow[n]) * 1e6 / self.operations["torch_deep"] for n in deep]
            measure = "µs that 50 Python frames add to a launch"
            self.results.add(measure, added, Target("at most", 2))


def targets(workload: str) -> list[tuple[str, str, Target | None]]:
    """Each ratio to report, as its two configurations and its target."""

    def at_most(limit: float) -> Target:
        return Target("at most", limit)

    sampled = ("sampled", "none", at_most(1.12))
    below_floor = ("sampled", "floor", Target("below", 1))
    below_nsys = ("sampled", "nsys", at_most(0.9))
    match workload:
        case "large_sorts":
            names = ("none", "kernels", "all")
            return [sampled, *((name, "floor", at_most(1.01)) for name in names)]
        case "graph":
            near_untraced = [
                ("none", "untraced", at_most(1.05)),
                ("sampled", "untraced", at_most(1.08)),
            ]
            return [
                sampled,
                below_floor,
                below_nsys,
                *near_untraced,
                ("kernels", "floor", at_most(1.08)),
            ]
        case "branches":
            return [sampled, below_floor, below_nsys, ("kernels", "floor", at_most(1.08))]
        case "update":
            return [sampled, below_nsys, ("none", "callbacks", at_most(1.25))]
        case "large_update":
            return [sampled, ("none", "callbacks", None)]
    return [
        sampled,
        *([below_floor] if workload == "empty" else []),
        below_nsys,
        # What switching CUPTI's records costs by itself, and what is left for the tracer.
        ("switched", "callbacks", None),
        ("sampled", "switched", None),
        ("kernels", "floor", at_most(1.06)),
        # What CUPTI's callbacks cost by themselves, and what is left for the tracer.
        ("both", "floor", None),
        ("kernels", "both", None),
        ("kernels", "nsys", Target("below", 1)),
        ("none", "callbacks", at_most(1.05)),
    ]
