"""Makes the traces for one test."""

import dataclasses
import fcntl
import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from harness import Outcome, Trace, Words, case, execute, launchtrace_path


class Recorder:
    def __init__(self, store: Path, repetition: int) -> None:
        self.store = store
        self.repetition = repetition
        self.traces: list[Trace] = []

    def __call__(
        self,
        program: str | Words,
        *flags: str | Path,
        status: int | None = 0,
        env: Mapping[str, str] | None = None,
    ) -> Trace:
        """Traces a command, or the case "PROGRAM/SCENARIO", and checks its exit status.

        Starting CUDA is most of the suite's time, so tests that ask for the same run share it.
        """
        words = [*flags, "--", *(case(program) if isinstance(program, str) else program)]
        env = dict(env or {})
        if self.repetition % 2:
            # Every other repetition varies the driver's queues, which also makes it start sooner.
            env["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"
        key = hashlib.sha256(repr([words, env, self.repetition]).encode()).hexdigest()[:16]
        path = self.store / f"{key}.ltrace"
        with path.with_suffix(".json").open("a+") as saved:
            fcntl.flock(saved, fcntl.LOCK_EX)
            saved.seek(0)
            if text := saved.read():
                outcome = Outcome(**json.loads(text))
            else:
                outcome = execute([launchtrace_path(), "run", "-o", path, *words], env)
                json.dump(dataclasses.asdict(outcome), saved)
        trace = self.adopt(path, outcome)
        if status is not None:
            outcome.expect(status)
        return trace

    def adopt(self, path: Path, outcome: Outcome) -> Trace:
        """Takes on a trace that the test made by its own means."""
        print(outcome.describe(700))
        self.traces.append(Trace(path, outcome))
        return self.traces[-1]

    def keep(self, directory: Path, test: str) -> None:
        for number, trace in enumerate(self.traces):
            directory.mkdir(parents=True, exist_ok=True)
            name = re.sub(r"[^\w.-]+", "-", test).strip("-") + (f".{number + 1}" if number else "")
            (directory / f"{name}.txt").write_text(trace.outcome.describe(200_000))
            if trace.path.is_dir():
                shutil.copytree(trace.path, directory / name, dirs_exist_ok=True)
            elif trace.path.exists():
                shutil.copy(trace.path, directory / f"{name}.ltrace")
