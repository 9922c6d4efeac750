"""Every process below the program that uses the GPU is traced or named."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from harness import built, case, launchtrace_path

WORKER = shlex.join(case("processes/worker"))
# A machine may keep its driver where only this variable leads.
CLEARED = 'env -i LD_LIBRARY_PATH="$LD_LIBRARY_PATH"'


def test_a_cleared_environment_is_traced(record):
    record(["sh", "-c", f"{CLEARED} {WORKER}"]).assert_exact()


def test_pythons_env_is_traced(record):
    kept = "{'LD_LIBRARY_PATH': os.environ.get('LD_LIBRARY_PATH', '')}"
    code = f"import os, subprocess; subprocess.run({case('processes/worker')}, env={kept})"
    record([sys.executable, "-c", code]).assert_exact()


def test_a_process_that_cannot_be_followed_is_named(record):
    # A function that is looked up in the C library itself is not the preloaded one.
    words = [word.encode() for word in case("processes/worker")]
    code = f"""
import ctypes, os
def strings(*words): return (ctypes.c_char_p * (len(words) + 1))(*words)
kept = strings(b"LD_LIBRARY_PATH=" + os.environb.get(b"LD_LIBRARY_PATH", b""))
ctypes.CDLL("libc.so.6").execve({words[0]!r}, strings(*{words!r}), kept)
"""
    trace = record([sys.executable, "-c", code], status=125)
    assert "processes (pid" in trace.message("untraced_process")


def test_another_user_is_named(record):
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        Path(directory).chmod(0o755)
        worker = shutil.copy(built("gpu/processes"), directory)
        other = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        trace = record([*other, worker, "worker"], status=125)
    assert "another user" in trace.message("untraced_process")


def test_an_inner_launchtrace_is_named(record, tmp_path):
    inner = shlex.join([str(launchtrace_path()), "-o", str(tmp_path / "inner"), "--"])
    trace = record(["sh", "-c", f"{WORKER}; {inner} {WORKER}"])
    assert "another launchtrace" in trace.message("untraced_process")


def test_a_process_that_starts_after_its_parent_has_ended_is_not_lost(record):
    trace = record(["sh", "-c", f"(while kill -0 $$ 2>/dev/null; do :; done; {WORKER}) &"])
    if "still_running" in trace.problems:
        assert not trace.report["complete"]
    else:
        trace.assert_exact()
