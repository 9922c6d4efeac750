import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from recorder import Recorder  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--repeat", type=int, default=1, help="runs of each thread, fork and exit case"
    )
    parser.addoption(
        "--keep", type=Path, metavar="DIR", help="keep each trace under its test's name"
    )


def pytest_generate_tests(metafunc):
    times = metafunc.config.getoption("repeat")
    if times > 1 and metafunc.definition.get_closest_marker("repeated"):
        metafunc.parametrize("repetition", range(times))


@pytest.fixture
def repetition():
    return 0


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """A directory that all workers share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture
def record(request, repetition, store):
    recorder = Recorder(store, repetition)
    yield recorder
    if directory := request.config.getoption("keep"):
        recorder.keep(directory, request.node.name.removeprefix("test_"))
