"""Builds the suite in several ways, and records it once for each row of table.tsv.

Usage: record.py LAUNCHTRACE DIRECTORY. It needs nvcc, ctest and a GPU of sm_90 or later.
"""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCES = sorted(path.name for path in HERE.glob("*.cu"))
NVCC = os.environ.get("NVCC", "nvcc")
ARCH = os.environ.get("ARCH", "sm_90")
TARGET = f"-arch={ARCH}"
BUILDS = {
    "planted": [TARGET, "-O2", "-DPLANTED"],
    "targets": [f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in ("80", ARCH[3:])] + ["-O2"],
    "plain": [TARGET, "-O2"],
    "elsewhere": [TARGET, "-O2"],
    "inserted": [TARGET, "-O2"],
    "rdc": [TARGET, "-O2", "-rdc=true"],
    "debug": [TARGET, "-O0", "-g", "-lineinfo"],
}
TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Row:
    change: str
    build: str
    how: str
    against: str
    verdict: str
    says: str


def rows() -> list[Row]:
    with (HERE / "table.tsv").open(encoding="utf-8") as table:
        return [Row(**row) for row in csv.DictReader(table, delimiter="\t")]


def run(command: list[str], directory: Path, variables: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        command,
        cwd=directory,
        env=os.environ | (variables or {}),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    if done.returncode != 0:
        raise RuntimeError(f"{command} {variables} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def build(root: Path) -> None:
    """Each build has its own copy of the sources, since nvcc hashes their paths into names."""
    for name in BUILDS:
        shutil.copytree(HERE, root / name)
    for source in SOURCES:
        path = root / "inserted" / source
        path.write_text(path.read_text().replace("\nTEST(", "\n// An inserted line.\nTEST("))

    def compile_one(name: str, source: str) -> None:
        flags = ["-std=c++17", "--extended-lambda", *BUILDS[name]]
        run([NVCC, *flags, "-c", str(root / name / source)], root / name)

    def link(name: str) -> None:
        objects = [source.replace(".cu", ".o") for source in SOURCES]
        run([NVCC, *BUILDS[name], *objects, "-ldl", "-o", "suite"], root / name)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(compile_one, name, source) for name in BUILDS for source in SOURCES]
        for job in jobs:
            job.result()
        list(pool.map(link, BUILDS))
    (root / "renamed").mkdir()
    shutil.copy(root / "plain/suite", root / "renamed/suite-2")
    tests = run(["./suite", "--list"], root / "plain").split()
    listed = "".join(f"add_test({test} ./suite {test})\n" for test in tests)
    (root / "plain/CTestTestfile.cmake").write_text(listed)


def record(launchtrace: Path, root: Path, row: Row, directory: Path) -> None:
    # CUDA starts sooner with one queue.
    variables = {"CHANGE": row.change, "CUDA_DEVICE_MAX_CONNECTIONS": "1"}
    options: list[str] = []
    command = ["./suite-2" if row.build == "renamed" else "./suite"]
    if row.how.startswith("--"):
        options = row.how.split()
    elif row.how.startswith("ctest"):
        command = row.how.split()
    elif "=" in row.how:
        name, value = row.how.split("=")
        variables[name] = value
    trace = directory / f"{row.change}.ltrace"
    words = [str(launchtrace), "run", "-o", str(trace), *options, "--", *command]
    run(words, root / row.build, variables)


def record_all(launchtrace: Path, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(8) as pool:
        root = Path(scratch)
        build(root)
        jobs = [pool.submit(record, launchtrace, root, row, directory) for row in rows()]
        if errors := [str(job.exception()) for job in jobs if job.exception()]:
            raise RuntimeError("\n".join(errors))


if __name__ == "__main__":
    record_all(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
