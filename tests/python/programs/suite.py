"""A pytest suite that knows nothing of the tracer. REGRESS adds a launch to one test."""

import os

import pytest
from driver import arguments, cuda


@pytest.fixture(scope="session")
def shared():
    cuda.cuLaunchKernel(*arguments("fill"))
    cuda.cuCtxSynchronize()


@pytest.fixture
def own():
    cuda.cuLaunchKernel(*arguments("ramp"))


def test_waits(shared, own):
    cuda.cuLaunchKernel(*arguments("total"))
    cuda.cuCtxSynchronize()


def test_scaled(shared):
    cuda.cuLaunchKernel(*arguments("scale"))
    if "REGRESS" in os.environ:
        cuda.cuLaunchKernel(*arguments("absolute"))
    cuda.cuCtxSynchronize()


@pytest.mark.parametrize("kernel", ["sine", "cosine"])
def test_never_waits(kernel):
    cuda.cuLaunchKernel(*arguments(kernel))


def test_waits_first():
    cuda.cuCtxSynchronize()
    cuda.cuLaunchKernel(*arguments("total"))
