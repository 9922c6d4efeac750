"""What `export` does with its output file, and with bad arguments."""

import os
import shutil
import subprocess

import pytest

from cli import DEBUG, TRACES, launchtrace

SORTS = TRACES / "sorts.ltrace"


@pytest.mark.parametrize("output", ["input.ltrace", "link.csv", "other.ltrace"])
def test_a_trace_is_never_overwritten(tmp_path, output):
    source = shutil.copy(SORTS, tmp_path / "input.ltrace")
    shutil.copy(SORTS, tmp_path / "other.ltrace")
    (tmp_path / "link.csv").symlink_to(source)
    done = launchtrace("export", source, "--format", "csv", "-o", tmp_path / output, status=2)
    assert "it is a trace" in done.stderr
    assert (tmp_path / output).read_bytes() == SORTS.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([SORTS, "missing.ltrace"], "missing.ltrace"), ([SORTS, "--only", "no such"], "no call")],
)
def test_a_failure_leaves_the_old_file_alone(tmp_path, arguments, message):
    output = tmp_path / "out.csv"
    launchtrace("export", SORTS, "-o", output)
    old = output.read_bytes()
    assert message in launchtrace("export", *arguments, "-o", output, status=2).stderr
    assert output.read_bytes() == old
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize(
    ("output", "message"),
    [("out.txt", "--format"), ("missing/out.csv", "No such file"), ("dir.csv", "a directory")],
)
def test_a_bad_output_is_named(tmp_path, output, message):
    (tmp_path / "dir.csv").mkdir()
    stderr = launchtrace("export", SORTS, "-o", tmp_path / output, status=2).stderr
    assert message in stderr
    assert output in stderr


def test_a_new_file_has_ordinary_permissions(export, tmp_path):
    (tmp_path / "ordinary").touch()
    assert export("csv", SORTS).stat().st_mode == (tmp_path / "ordinary").stat().st_mode


def test_a_named_pipe_is_written_and_not_replaced(export, tmp_path):
    pipe = tmp_path / "pipe.csv"
    os.mkfifo(pipe)
    with subprocess.Popen([DEBUG / "launchtrace", "export", SORTS, "-o", pipe]):
        read = subprocess.run(["cat", pipe], capture_output=True, check=True, timeout=60)
    assert read.stdout == export("csv", SORTS).read_bytes()
    assert pipe.is_fifo()


@pytest.mark.parametrize("form", ["csv", "perfetto", "html"])
def test_a_closed_pipe_is_no_error(form):
    reader, writer = os.pipe()
    os.close(reader)
    command = [DEBUG / "launchtrace", "export", SORTS, "--format", form, "-o", "-"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_incomplete_trace_is_exported_with_a_warning(tmp_path):
    trace = TRACES / "device_kernels-direct.ltrace"
    assert "is not complete" in launchtrace("export", trace, "-o", tmp_path / "a.csv").stderr
