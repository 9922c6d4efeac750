"""A pytest suite whose tests are hard to name. Each launches a kernel named after itself."""

import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from driver import arguments, cuda


def launch(kernel):
    cuda.cuLaunchKernel(*arguments(kernel))
    cuda.cuCtxSynchronize()


@pytest.mark.xdist_group("gpu")
def test_grouped():
    launch("grouped")


@pytest.mark.xdist_group("gpu")
@pytest.mark.parametrize("letter", ["a", "b"], ids=lambda letter: "x" * 70_000 + letter)
def test_long(letter):
    launch(f"long_{letter}")


@mock.patch.dict(os.environ, clear=True)
@pytest.mark.parametrize("kernel", ["cleared", "cleared_again"])
def test_cleared(kernel):
    launch(kernel)


def test_python_child():
    code = "from driver import *; cuda.cuLaunchKernel(*arguments('python_child'))"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)


def test_native_child():
    subprocess.run([os.environ["SCRIPT"], "launch native_child"], check=True)
