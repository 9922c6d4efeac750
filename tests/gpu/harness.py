"""Runs programs under launchtrace, and reads what it made of them."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Words = Iterable[str | Path]

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build")).resolve()
NVCC = os.environ.get("NVCC", "nvcc")
TIMEOUT_SECONDS = 90
# What must not depend on how a step was traced.
SHAPE = ["kind", "symbol", "grid", "block", "registers", "shared_static", "shared_dynamic"]


def built(name: str) -> Path:
    path = BUILD / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run tests/gpu/build")
    return path


def launchtrace_path() -> Path:
    return Path(os.environ.get("LAUNCHTRACE") or built("launchtrace"))


def case(name: str) -> list[str]:
    """The command for "PROGRAM/SCENARIO"."""
    program, scenario = name.split("/")
    return [str(built(f"gpu/{program}")), scenario]


def scenarios(*programs: str) -> list[str]:
    listed = {program: output(case(f"{program}/--list")).split() for program in programs}
    return [f"{program}/{scenario}" for program in listed for scenario in listed[program]]


def together(program: str, chosen: list[str]) -> list[str]:
    """The command that runs these scenarios in one process, or all of them if none is named."""
    names = chosen or output(case(f"{program}/--list")).split()
    return [str(built(f"gpu/{program}")), *names]


@dataclass(frozen=True)
class Outcome:
    command: str
    status: int
    stdout: str
    stderr: str

    def describe(self, limit: int) -> str:
        tails = f"{self.stdout[-limit:]}{self.stderr[-limit:]}"
        return f"$ {self.command}\n{tails}[status {self.status}]\n"

    def expect(self, status: int) -> None:
        assert self.status == status, f"expected status {status}\n{self.describe(1500)}"

    @property
    def printed(self) -> list[Json]:
        return [json.loads(line) for line in self.stdout.splitlines() if line.startswith('{"')]


@contextlib.contextmanager
def started(command: Words, env: Mapping[str, str]) -> Iterator["subprocess.Popen[str]"]:
    """A process in a group of its own, all of which is killed if the test fails or hangs."""
    with subprocess.Popen(
        list(map(str, command)),
        env={**os.environ, **env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        process_group=0,
    ) as process:
        try:
            yield process
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise


def finish(process: "subprocess.Popen[str]") -> Outcome:
    stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert isinstance(process.args, list)
    return Outcome(shlex.join(process.args), process.returncode, stdout, stderr)


def execute(command: Words, env: Mapping[str, str] | None = None) -> Outcome:
    with started(command, env or {}) as process:
        return finish(process)


def output(command: Words) -> str:
    outcome = execute(command)
    outcome.expect(0)
    return outcome.stdout


def launchtrace(*arguments: str | Path) -> str:
    return output([launchtrace_path(), *arguments])


def attaching_variables(directory: Path) -> dict[str, str]:
    words = shlex.split(launchtrace("env", directory), comments=True)
    return dict(word.split("=", 1) for word in words if "=" in word)


def steps(call: Json) -> list[str]:
    """Each kernel's base name, and each other step's kind."""
    return [s["base_name"] if s["kind"] == "kernel" else s["kind"] for s in call["steps"]]


def kernels_of(call: Json) -> list[Json]:
    return [step for step in call["steps"] if step["kind"] == "kernel"]


def shapes(steps_or_launches: list[Json]) -> list[list[Any]]:
    return [[step.get(key) for key in SHAPE] for step in steps_or_launches]


class Trace:
    def __init__(self, path: Path, outcome: Outcome, show_flags: Words = ()) -> None:
        self.path = path
        self.outcome = outcome
        self.show_flags = list(show_flags)

    def regrouped(self, glob: str) -> "Trace":
        return Trace(self.path, self.outcome, ["--call", glob])

    def show(self, *flags: str) -> Json:
        shown: Json = json.loads(launchtrace("show", self.path, "--json", *self.show_flags, *flags))
        return shown

    @cached_property
    def report(self) -> Json:
        return self.show()

    @cached_property
    def kernels(self) -> list[Json]:
        """Every kernel launch, in order."""
        return [row for row in self.show("--launches")["launches"] if row["kind"] == "kernel"]

    @property
    def problems(self) -> set[str]:
        return {problem["kind"] for problem in self.report["problems"]}

    def message(self, kind: str) -> str:
        return "\n".join(p["message"] for p in self.report["problems"] if p["kind"] == kind)

    def calls(self, name: str, mode: str | None = None) -> list[Json]:
        calls = self.report["calls"]
        return [call for call in calls if call["name"] == name and mode in (None, call["mode"])]

    def call(self, name: str, mode: str | None = None) -> Json:
        found = self.calls(name, mode)
        listed = [(c["name"], c["mode"], c["count"], steps(c)) for c in self.report["calls"][:12]]
        assert len(found) == 1, f"{len(found)} entries for {name!r} in {listed}"
        return found[0]

    @property
    def truth(self) -> Counter[tuple[str, str, int]]:
        """Executions by range, kernel and grid, as the case counted them on the GPU."""
        executed: Counter[tuple[str, str, int]] = Counter()
        for line in self.outcome.printed:
            for row in line.get("executed", []):
                executed[row["call"], row["kernel"], row["grid"]] += row["count"]
        assert executed.total() > 0, "the case printed no executions"
        return +executed

    def assert_lists(self, expected: Counter[tuple[str, str, int]]) -> None:
        """Checks the list of launches, the folded calls and the total, which are built apart."""
        listed = Counter((k["call"], k["base_name"], k["grid"][0]) for k in self.kernels)
        assert_same_counts(listed, expected)
        folded: Counter[tuple[str, str]] = Counter()
        for call in self.report["calls"]:
            for step in kernels_of(call):
                folded[call["name"], step["base_name"]] += call["count"]
        assert_same_counts(folded, Counter(key[:2] for key in expected.elements()))
        assert self.report["totals"]["kernels"] == expected.total()

    def assert_exact(self, *, timed: bool = True, unmarked: str = "") -> None:
        """The trace lists just what the GPU ran, each kernel in its range, or in `unmarked`."""
        truth = self.truth
        self.assert_lists(Counter({(k[0] or unmarked, k[1], k[2]): truth[k] for k in truth}))
        assert self.report["complete"], self.report["problems"]
        if timed:
            confirmed = self.report["totals"]["confirmed"]
            assert confirmed == truth.total(), f"{confirmed} of {truth.total()} kernels are timed"


def assert_same_counts(found: Counter[Any], expected: Counter[Any]) -> None:
    missing, extra = list((expected - found).items()), list((found - expected).items())
    if missing or extra:
        raise AssertionError(f"missing {missing[:8]}, extra {extra[:8]}")
