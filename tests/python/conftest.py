"""Real interpreters and the real tracer, on the stand-in driver."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
STAND_IN = TARGET / "tmp/standin"


class Desk:
    """A working directory for the commands of one test."""

    programs = ROOT / "tests/python/programs"
    script = STAND_IN / "script"

    def __init__(self, directory):
        self.directory = directory

    def python(self, version):
        path = ROOT / "target/test-tools/python" / version / "bin/python"
        assert path.exists(), f"{path} is missing: run tests/setup/pythons"
        return path

    def launchtrace(self, *arguments, status=0, **variables):
        own = {"LD_LIBRARY_PATH": str(STAND_IN / "driver"), "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(
            [TARGET / "debug/launchtrace", *arguments],
            env=os.environ | own | variables,
            cwd=self.directory,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def record(self, *command, flags=("--stacks",), **variables):
        cupti = STAND_IN / "cupti/libcupti.so.13"
        options = ["-o", "t.ltrace", "--cupti", cupti, *flags]
        return self.launchtrace("run", *options, "--", *command, **variables)

    def show(self, *flags):
        return json.loads(self.launchtrace("show", "t.ltrace", "--json", *flags).stdout)


@pytest.fixture(scope="session")
def stand_in():
    subprocess.run(["make", "-C", ROOT / "tests/standin", f"BUILD={STAND_IN}"], check=True)


@pytest.fixture
def desk(stand_in, tmp_path):
    return Desk(tmp_path)
