"""The configurations that a workload runs under, and how each proves that it saw every kernel."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import nsys

LAUNCHTRACE_FLAGS = {
    "none": ["--timing", "none"],
    "sampled": ["--timing", "sampled"],
    "kernels": [],
    "all": ["--timing", "all"],
    "stacks": ["--stacks"],
}
LABELS = {
    "untraced": "untraced",
    "callbacks": "empty callbacks",
    "none": "`--timing none`",
    "switched": "empty callbacks with sampled records",
    "sampled": "`--timing sampled`",
    "floor": "floor",
    "both": "floor with empty callbacks",
    "kernels": "default",
    "all": "`--timing all`",
    "stacks": "`--stacks`",
    "nsys": "nsys",
    "profiler": "torch.profiler",
    "profiler-stacks": "torch.profiler with stacks",
}
INJECTIONS = ["floor", "callbacks", "both", "switched"]
PROFILERS = ["profiler", "profiler-stacks"]


class BenchError(Exception):
    """A run whose figures cannot be used."""


@dataclass(frozen=True)
class Files:
    build: Path
    scratch: Path
    cupti: Path

    @property
    def launchtrace(self) -> str:
        return str(self.build / "launchtrace")

    @property
    def workloads(self) -> str:
        return str(self.build / "bench" / "workloads")


@dataclass(frozen=True)
class Tracer:
    name: str
    files: Files
    # Whether to make launchtrace use the same CUPTI as the reference injections.
    pin_cupti: bool = False

    @property
    def output(self) -> Path:
        suffix = "nsys-rep" if self.name == "nsys" else "ltrace"
        return self.files.scratch / f"{self.name}.{suffix}"

    def remove_output(self) -> None:
        self.output.unlink(missing_ok=True)
        self.output.with_suffix(".sqlite").unlink(missing_ok=True)

    def wrap(self, program: list[str]) -> list[str]:
        if self.name in LAUNCHTRACE_FLAGS:
            flags = ["-o", str(self.output), *LAUNCHTRACE_FLAGS[self.name]]
            flags += ["--cupti", str(self.files.cupti)] if self.pin_cupti else []
            return [self.files.launchtrace, "run", *flags, "--", *program]
        if self.name in INJECTIONS:
            library = self.files.build / "bench" / f"{self.name}.so"
            variables = [f"BENCH_CUPTI={self.files.cupti}", f"CUDA_INJECTION64_PATH={library}"]
            variables += [f"NVTX_INJECTION64_PATH={library}"] if self.name != "floor" else []
            return ["env", *variables, *program]
        if self.name == "nsys":
            return [*nsys.profile(self.output), *program]
        return [*program, f"--{self.name}"] if self.name in PROFILERS else program

    def verify(self, printed: dict[str, Any]) -> None:
        """Checks a finished run, given the last value that it printed for each key."""
        launched = printed["launched"]
        if self.name in LAUNCHTRACE_FLAGS:
            self.verify_trace(launched)
        elif self.name == "nsys":
            self.expect("kernels", nsys.count_kernels(self.output), launched)
        elif self.name == "callbacks":
            self.expect("called", printed.get("called"), 1)
        elif self.name == "switched":
            self.expect("some timed", 0 < printed["seen"] < launched, True)
        elif self.name != "untraced":
            self.expect("kernels", printed.get("seen"), launched)

    def verify_trace(self, launched: int) -> None:
        show = [self.files.launchtrace, "show", "--summary", "--json", str(self.output)]
        report = json.loads(subprocess.check_output(show, timeout=300))
        totals = report["totals"]
        self.expect("kernels", totals["kernels"], launched)
        if self.name == "sampled":
            self.expect("problems", report["problems"], [])
            self.expect("some timed", totals["confirmed"] > 0, True)
        else:
            self.expect("confirmed", totals["confirmed"], 0 if self.name == "none" else launched)
        self.expect(f"complete (problems: {report['problems']})", report["complete"], True)

    def expect(self, what: str, found: object, wanted: object) -> None:
        if found != wanted:
            raise BenchError(f"{self.name}: {what} is {found}, not {wanted}")
