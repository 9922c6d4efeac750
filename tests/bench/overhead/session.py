"""A running workload process, which waits between loops.

Starting CUDA takes longer than a loop does. So one process for each configuration stays alive, and
they take turns on the GPU.
"""

import contextlib
import json
import os
import signal
import subprocess
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from .tracers import BenchError, Tracer

PATIENCE_SECONDS = 120


class Session:
    def __init__(self, tracer: Tracer, program: list[str]) -> None:
        tracer.remove_output()
        self.tracer = tracer
        self.printed: dict[str, Any] = {}
        self.mark = uuid.uuid4().hex
        self.log = tracer.output.with_suffix(".log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                tracer.wrap(program),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=os.environ | {"BENCH_MARK": self.mark},
            )
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self.commands, self.replies = self.process.stdin, self.process.stdout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.process.wait()

    def run(self, workload: str) -> dict[str, Any]:
        # A process that has died is reported below, with what it said.
        with contextlib.suppress(BrokenPipeError):
            os.write(self.commands.fileno(), f"{workload}\n".encode())
        with self.deadline():
            if self.read():
                return dict(self.printed)
        self.kill()
        raise self.failure(f"ended during {workload}")

    def finish(self) -> None:
        self.commands.close()
        with self.deadline():
            while self.read():
                pass
            if self.process.wait() != 0:
                raise self.failure(f"ended with status {self.process.returncode}")

    def verify(self) -> None:
        self.tracer.verify(self.printed)

    def read(self) -> bool:
        """Takes in the next JSON line. nsys writes its progress to the same output."""
        for line in self.replies:
            if (start := line.find('{"')) >= 0:
                self.printed |= json.loads(line[start:])
                return True
        return False

    @contextlib.contextmanager
    def deadline(self) -> Iterator[None]:
        timer = threading.Timer(PATIENCE_SECONDS, self.kill)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def kill(self) -> None:
        """Ends every process that has inherited the mark.

        nsys starts the workload outside its own process group. Left running, a workload that
        hangs would slow every later one.
        """
        self.process.kill()
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if self.mark.encode() in environment.read_bytes():
                    os.kill(int(environment.parent.name), signal.SIGKILL)

    def failure(self, what: str) -> BenchError:
        return BenchError(f"{self.tracer.name} {what}: {self.log.read_text()[-600:].strip()}")
