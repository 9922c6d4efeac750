"""Runs Nsight Systems with its lightest settings that still list every kernel.

NSYS names the program, if it is neither on PATH nor inside Nsight Compute. NSYS_LIBS names a
directory with libdw.so.1, which the one inside Nsight Compute needs in order to write a report.
"""

import contextlib
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path
from typing import Any

FLAGS = ["-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "--cuda-graph-trace=node"]
INSIDE_NCU = "host/target-linux-x64/nsys"


def find() -> str:
    if named := os.environ.get("NSYS") or shutil.which("nsys"):
        return named
    candidates = sorted(Path("/opt/nvidia/nsight-compute").glob(f"*/{INSIDE_NCU}"), reverse=True)
    if ncu := shutil.which("ncu"):
        directory = Path(ncu).resolve().parent
        candidates += [*directory.glob(INSIDE_NCU), *directory.glob(f"../nsight*/{INSIDE_NCU}")]
    if not candidates:
        raise FileNotFoundError("no nsys on PATH or inside Nsight Compute: name it with NSYS")
    return str(candidates[0])


def command(*arguments: str | Path) -> list[str]:
    words = [find(), *map(str, arguments)]
    if not (libraries := os.environ.get("NSYS_LIBS")):
        return words
    path = [os.path.abspath(libraries), os.environ.get("LD_LIBRARY_PATH", "")]
    return ["env", f"LD_LIBRARY_PATH={':'.join(filter(None, path))}", *words]


def profile(report: Path) -> list[str]:
    """The words to put before a program, so that it writes `report` (NAME.nsys-rep)."""
    return command("profile", *FLAGS, "--force-overwrite=true", "-o", report)


def query(report: Path, sql: str) -> list[Any]:
    """Asks the database from which `nsys stats` makes its reports."""
    database = report.with_suffix(".sqlite")
    if not report.exists():
        raise FileNotFoundError("nsys wrote no report: set NSYS_LIBS if libdw.so.1 is missing")
    if not database.exists():
        export = command("export", "--type=sqlite", "--lazy=false", "-o", database, report)
        subprocess.run(export, check=True, capture_output=True, timeout=180)
    with contextlib.closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def count_kernels(report: Path) -> int:
    return int(query(report, "SELECT count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL")[0][0])
