"""The costs that only a whole run shows: start-up, time to an answer, file size and memory."""

import subprocess
import time

from . import nsys
from .results import Results, Target
from .session import Session
from .tracers import LABELS, Files, Tracer

MIB = 1 << 20
# About 450,000 launches.
MIXTURE = ["empty", "threads", "small_sorts", "graph"] * 3
# About 400,000.
SORTS_AND_EMPTY = ["small_sorts", "empty"] * 7 + ["small_sorts"] * 2


def time_run(tracer: Tracer, workloads: list[str]) -> tuple[float, int]:
    """Seconds from the start to a printed list of launches, and how many there were."""
    tracer.remove_output()
    start = time.perf_counter()
    with Session(tracer, [tracer.files.workloads, *workloads]) as session:
        session.finish()
    if tracer.name == "nsys" and workloads == MIXTURE:
        stats = nsys.command("stats", "-r", "cuda_gpu_trace", tracer.output)
        subprocess.run(stats, check=True, stdout=subprocess.DEVNULL, timeout=300)
    seconds = time.perf_counter() - start
    session.verify()
    return seconds, session.printed["launched"]


def startup(results: Results, files: Files, with_nsys: bool, rounds: int) -> None:
    times: dict[str, list[float]] = {"untraced": [], "kernels": [], "nsys": []}
    for number in range(rounds):
        names = ["untraced", "kernels"] if number % 2 else ["kernels", "untraced"]
        for name in names + (["nsys"] if with_nsys and number < 2 else []):
            times[name].append(time_run(Tracer(name, files), ["one_kernel"])[0])
    results.samples["startup_seconds"] = times
    for name, target in [("kernels", Target("at most", 80)), ("nsys", None)]:
        pairs = zip(times[name], times["untraced"], strict=False)
        added = [(ours - untraced) * 1e3 for ours, untraced in pairs]
        results.add(f"ms added to a one-kernel program: {LABELS[name]}", added, target, digits=0)


def answer(results: Results, files: Files, with_nsys: bool) -> None:
    """launchtrace runs before and after nsys, which is too slow to run twice."""
    times: dict[str, list[float]] = {"kernels": [], "nsys": []}
    sizes: dict[str, list[float]] = {"kernels": [], "nsys": []}
    for name in ["kernels", "nsys", "kernels"] if with_nsys else ["kernels", "kernels"]:
        tracer = Tracer(name, files)
        seconds, launched = time_run(tracer, MIXTURE)
        times[name].append(seconds)
        sizes[name].append(tracer.output.stat().st_size / launched)
    for name in times:
        results.add(f"Seconds to an answer on {launched:,} launches: {LABELS[name]}", times[name])
    speedups = [theirs / ours for theirs in times["nsys"] for ours in times["kernels"]]
    results.add("Times faster to an answer than nsys", speedups, Target("at least", 6), digits=1)
    results.add("Bytes a launch: default", sizes["kernels"], Target("at most", 16), digits=1)
    results.add("Bytes a launch: nsys", sizes["nsys"], digits=1)


def whole(results: Results, files: Files, rounds: int) -> None:
    for label, workloads in [("sorts and empty kernels", SORTS_AND_EMPTY), ("a mixture", MIXTURE)]:
        times: dict[str, list[float]] = {"floor": [], "kernels": []}
        for number in range(rounds):
            for name in sorted(times, reverse=number % 2 == 1):
                seconds, launched = time_run(Tracer(name, files, pin_cupti=True), workloads)
                times[name].append(seconds)
        results.samples[f"whole_seconds, {label}"] = times
        pairs = zip(times["kernels"], times["floor"], strict=True)
        measure = f"The whole command over the floor, {launched:,} launches of {label}"
        ratios = [ours / floor for ours, floor in pairs]
        results.add(measure, ratios, Target("at most", 1.05), digits=3)


def prompt(results: Results, files: Files) -> None:
    """The time includes the program's own exit."""
    for label, workload, kernels in [
        ("direct launches", "empty", 20_000_000),
        ("graph kernels", "soak", 30_000_000),
    ]:
        with Session(Tracer("kernels", files), [files.workloads]) as session:
            while session.run(workload)["launched"] < kernels:
                pass
            start = time.perf_counter()
            session.finish()
            seconds = time.perf_counter() - start
        session.verify()
        measure = f"Seconds from the last of {kernels:,} {label} to the prompt"
        results.add(measure, [seconds], Target("below", 1.5))


def resident_while_replaying(tracer: Tracer, kernels: int) -> list[int]:
    """Resident bytes after each 100,000 or so graph kernels. It includes mapped journal pages."""
    with Session(tracer, [tracer.files.workloads]) as session:
        resident = [session.run("soak")["resident"]]
        while session.printed["launched"] < kernels:
            resident.append(session.run("soak")["resident"])
        session.finish()
    session.verify()
    return resident


def memory(results: Results, files: Files, kernels: int) -> None:
    resident = {
        name: resident_while_replaying(Tracer(name, files, pin_cupti=True), count)
        for name, count in [("untraced", 500_000), ("floor", 500_000), ("kernels", kernels)]
    }
    results.samples["resident_bytes"] = resident
    untraced, ours = max(resident["untraced"]), resident["kernels"]
    measure = f"MiB resident over untraced, peak in {kernels:,} launches, none lost"
    results.add(measure, [(max(ours) - untraced) / MIB], Target("at most", 64), digits=1)
    floor = (max(resident["floor"]) - untraced) / MIB
    results.add("MiB resident over untraced: floor", [floor], digits=1)
    growth = (max(ours) - max(ours[: len(ours) // 4 + 1])) / MIB
    results.add("MiB by which the peak grows after the first quarter", [growth], digits=1)
