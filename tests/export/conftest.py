"""Exports are read back by the tools that users open them with."""

import subprocess

import pytest
from browser import chromium

from cli import DEBUG, TRACES, launchtrace

RECORDED = sorted(path.stem for path in TRACES.glob("*.ltrace"))
assert RECORDED


@pytest.fixture(params=RECORDED)
def recording(request):
    """Each of the traces from a real GPU."""
    return TRACES / f"{request.param}.ltrace"


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    """The directory with the made-up traces of cli/examples/synthetic.rs."""
    directory = tmp_path_factory.mktemp("synthetic")
    subprocess.run([DEBUG / "examples/synthetic", directory], check=True)
    return directory


@pytest.fixture
def export(tmp_path):
    """Exports to a new file with this extension, and returns its path."""

    def run(extension, *arguments):
        output = tmp_path / f"the export.{extension}"
        launchtrace("export", *arguments, "-o", output)
        return output

    return run


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, export):
    """Exports a page and opens it. A script error or a further request fails the test."""
    page, complaints, requests = browser.new_page(offline=True), [], set()
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.add(request.url.partition("#")[0]))

    def run(*arguments):
        page.goto(export("html", *arguments).as_uri())
        return page

    yield run
    assert complaints == []
    assert requests == {page.url.partition("#")[0]}
    page.close()
