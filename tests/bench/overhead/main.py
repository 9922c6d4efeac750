"""Measures what tracing costs on a GPU, and prints it as Markdown beside the targets.

The exit status is 1 if a run failed or miscounted its kernels. A missed target is no error.
"""

import argparse
import dataclasses
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from . import counters, medians, whole_runs
from .loops import CUDA_WORKLOADS, FAILURES, TORCH_WORKLOADS, Loops
from .results import Results
from .session import Session
from .tracers import INJECTIONS, LABELS, Files, Tracer

ROOT = Path(__file__).resolve().parents[3]
SECTIONS = ["loops", "medians", "counters", "startup", "answer", "whole", "prompt", "memory"]


def list_of(choices: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        words = list(dict.fromkeys(text.split(",")))
        if unknown := [word for word in words if word not in choices]:
            raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not one of {','.join(choices)}")
        return words

    return parse


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not 1 or more")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    add = parser.add_argument
    for flag, choices in [
        ("--sections", SECTIONS),
        ("--workloads", CUDA_WORKLOADS + TORCH_WORKLOADS),
        ("--configurations", list(LABELS)),
    ]:
        add(flag, type=list_of(choices), default=choices, metavar="LIST", help=", ".join(choices))
    add("--rounds", type=positive, default=6, help="of a loop, and half of a whole run's [6]")
    add("--memory-kernels", type=positive, default=30_000_000, metavar="N", help="[30000000]")
    add("--build", type=Path, default=ROOT / "build", help="what tests/gpu/build made [build]")
    add("--cupti", type=Path, help="the CUPTI 13 for launchtrace and the reference injections")
    add("--json", type=Path, metavar="FILE", help="also write every figure and sample here")
    return parser.parse_args()


def find_cupti(build: Path) -> Path:
    places = [*build.glob("cupti/13.0*"), Path(sysconfig.get_path("purelib"), "nvidia/cu13/lib")]
    if nvcc := shutil.which("nvcc"):
        toolkit = Path(nvcc).resolve().parents[1]
        places += [toolkit / "lib64", toolkit / "extras/CUPTI/lib64"]
    for place in places:
        if (library := place / "libcupti.so.13").exists():
            return library
    sys.exit("no libcupti.so.13 found: run tests/gpu/build, or name one with --cupti")


def describe_machine(cupti: Path) -> dict[str, str]:
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        gpu, driver = (
            subprocess.check_output(query, text=True, timeout=60).split("\n")[0].split(",")
        )
    except (OSError, subprocess.SubprocessError) as error:
        sys.exit(f"the benchmark needs a GPU, and nvidia-smi failed: {error}")
    return {"gpu": gpu, "driver": f"driver {driver.strip()}", "cupti": str(cupti)}


def run_section(name: str, options: argparse.Namespace, results: Results, files: Files) -> None:
    with_nsys = "nsys" in options.configurations
    if name == "loops":
        Loops(results, files, options.configurations).measure(options.workloads, options.rounds)
    elif name == "memory":
        whole_runs.memory(results, files, options.memory_kernels)
    elif name == "prompt":
        whole_runs.prompt(results, files)
    else:
        # A driver with no client shuts the GPU down, and each run would pay to start it again.
        with Session(Tracer("idle", files), [files.workloads]) as idle:
            idle.run("one_kernel")
            if name == "startup":
                whole_runs.startup(results, files, with_nsys, 2 * options.rounds)
            elif name == "whole":
                whole_runs.whole(results, files, 2 * options.rounds)
            elif name == "medians":
                medians.measure(results, files)
            elif name == "counters":
                counters.measure(results, files)
            else:
                whole_runs.answer(results, files, with_nsys)


def main() -> int:
    options = parse_arguments()
    build = options.build.resolve()
    for needed in ["launchtrace", "bench/workloads", *(f"bench/{name}.so" for name in INJECTIONS)]:
        if not (build / needed).exists():
            sys.exit(f"{build / needed} is missing: run tests/gpu/build")
    cupti = (options.cupti or find_cupti(build)).resolve()
    results = Results(describe_machine(cupti))

    def save() -> None:
        if options.json:
            text = json.dumps(vars(results), default=dataclasses.asdict, indent=1)
            options.json.write_text(text + "\n")

    save()  # A file that cannot be written should fail now, not after the runs.
    for name in options.sections:
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as scratch:
            try:
                run_section(name, options, results, Files(build, Path(scratch), cupti))
            except FAILURES as error:
                results.errors.append(f"{name}: {error}")
        print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr, flush=True)
        save()
    print(results.markdown(LABELS))
    return 1 if results.errors else 0
