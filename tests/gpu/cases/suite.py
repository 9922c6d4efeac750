"""A pytest suite that knows nothing of the tracer. REGRESS adds a kernel to one test."""

import os

import pytest
import torch


@pytest.fixture(scope="session")
def ones():
    return torch.ones(64, 64, device="cuda")


@pytest.fixture
def ramp():
    yield torch.arange(64.0, device="cuda")
    torch.cuda.synchronize()


def test_total(ones):
    assert ones.sum().item() == 64 * 64


def test_scaled(ramp, ones):
    scaled = ramp * 3
    if "REGRESS" in os.environ:
        scaled = scaled.abs()
    assert scaled.max().item() == 189


@pytest.mark.parametrize("function", ["sin", "cos"])
def test_without_a_wait(ones, function):
    getattr(ones, function)()


@pytest.mark.parametrize("power", [2, 3])
def test_product(ones, power):
    torch.cuda.synchronize()
    assert torch.linalg.matrix_power(ones, power)[0, 0].item() == 64 ** (power - 1)


def test_gradient():
    weights = torch.ones(64, device="cuda", requires_grad=True)
    weights.exp().sum().backward()
