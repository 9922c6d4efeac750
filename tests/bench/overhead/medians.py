"""How far a step's median time moves when only a sample of its executions is timed."""

import json
import subprocess
from collections.abc import Iterator

from .results import Results, Target
from .tracers import BenchError, Files, Tracer

# A sampled median may be off by the larger of these.
SHARE, NANOSECONDS = 0.05, 300


def step_medians(tracer: Tracer, program: list[str]) -> Iterator[tuple[str, int]]:
    """Each kernel step of each call that is made often enough to be sampled."""
    tracer.remove_output()
    subprocess.run(tracer.wrap(program), check=True, capture_output=True, timeout=120)
    show = [tracer.files.launchtrace, "show", "--json", str(tracer.output)]
    for call in json.loads(subprocess.check_output(show, timeout=120))["calls"]:
        for number, step in enumerate(call["steps"] if call["count"] >= 100 else [], 1):
            if step["kind"] == "kernel":
                name = f"{call['name']}, {call['mode']}, step {number}"
                if step["time_ns"] is None:
                    raise BenchError(f"{tracer.name}: {name} has no time")
                yield name, step["time_ns"]["median"]


def measure(results: Results, files: Files) -> None:
    programs = [
        [files.workloads, *["small_sorts", "graph"] * 3],
        [str(files.build / "samples" / "sorts"), "--repeat", "500"],
    ]
    steps = []
    for program in programs:
        # The second fully timed run shows how far a median moves by itself.
        runs = [
            list(step_medians(Tracer(name, files, pin_cupti=True), program))
            for name in ("kernels", "sampled", "kernels")
        ]
        for (name, full), (same_name, sampled), (_, again) in zip(*runs, strict=True):
            if name != same_name:
                raise BenchError(f"sampling changed the steps of {program[0]}")
            steps.append((name, full, sampled, again))
    results.samples["full_sampled_and_full_median_ns"] = steps
    for at, label, target in [(2, "Sampled", Target("at most", 1)), (3, "Fully timed again", None)]:
        off = [abs(step[at] - step[1]) / max(SHARE * step[1], NANOSECONDS) for step in steps]
        measure = f"{label}: a median's move, in units of 5 % or 0.3 µs, over {len(off)} steps"
        results.add(f"{measure}, at worst", [max(off)], target)
        results.add(measure, off)
