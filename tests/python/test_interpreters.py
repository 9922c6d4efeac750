"""Each version's layout, held to what that interpreter itself says of its frames."""

import json

import pytest


def sources(report):
    steps = (step for call in report["calls"] for step in call["steps"])
    return {step["name"]: step["source"] for step in steps if step["kind"] == "kernel"}


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_every_kind_of_frame_has_its_function_and_line(desk, version):
    places = json.loads(desk.record(desk.python(version), desk.programs / "places.py").stdout)
    report = desk.show()
    assert len(places) > 25
    assert sources(report) == places
    assert report["problems"] == []


@pytest.mark.parametrize("version", ["3.9", "3.13t"])
def test_another_interpreter_gets_a_note_and_native_stacks(desk, version):
    places = json.loads(desk.record(desk.python(version), desk.programs / "places.py").stdout)
    report = desk.show()
    [problem] = report["problems"]
    assert "is not recognised" in problem["message"]
    assert report["complete"]
    assert report["totals"]["kernels"] == len(places)
    assert not any((source["file"] or "").endswith(".py") for source in sources(report).values())


def test_waits_are_listed_by_the_line_outside_installed_packages(desk):
    package = desk.directory / "site-packages/library.py"
    package.parent.mkdir()
    package.write_text(
        "from driver import arguments, cuda\n"
        "def step():\n"
        "    cuda.cuLaunchKernel(*arguments())\n"
        "    cuda.cuCtxSynchronize()\n"
    )
    (desk.directory / "own.py").write_text(
        "import library\nfor _ in range(5):\n    library.step()\nlibrary.cuda.cuCtxSynchronize()\n"
    )
    desk.record(desk.python("3.12"), "own.py", PYTHONPATH=f"{package.parent}:{desk.programs}")
    waits = desk.show("--waits")["waits"]
    found = {(w["source"]["line"], w["via"] and w["via"]["line"], w["count"]) for w in waits}
    assert found == {(3, 4, 5), (4, None, 1)}
    assert all(wait["source"]["file"].endswith("own.py") for wait in waits)
    assert "own.py:3  library.py:4" in desk.launchtrace("show", "t.ltrace").stdout


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_a_test_without_its_variable_is_found_in_the_frames(desk, version):
    # These interpreters have no pytest, so this has the shape of its runner and its items.
    runner = desk.directory / "_pytest/runner.py"
    runner.parent.mkdir()
    runner.write_text(
        "from driver import arguments, cuda\n"
        "class Node:\n"
        "    __slots__ = ('name', '_nodeid')\n"
        "class Item(Node):\n"
        "    def __init__(self): self._nodeid = 'a.py::test_é'\n"
        "def pytest_runtest_call(item):\n"
        "    cuda.cuLaunchKernel(*arguments())\n"
        "import os; os.environ.clear()\n"
        "pytest_runtest_call(Item())\n"
    )
    desk.record(desk.python(version), runner, flags=[], PYTHONPATH=str(desk.programs))
    assert [call["path"] for call in desk.show()["calls"]] == [["a.py::test_é"]]
