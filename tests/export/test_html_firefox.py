"""The page's main paths in the system's Firefox, which Playwright cannot drive."""

import os
import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from cli import HOSTILE, TRACES


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    names = [os.environ.get("FIREFOX", "firefox-esr"), "firefox"]
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "Firefox is missing: install it, or name it in FIREFOX"
    home = tmp_path_factory.mktemp("firefox")
    # Port 0 lets it choose a free one. Marionette's own profile turns its background traffic off.
    driver = Marionette(
        bin=os.path.realpath(path),
        port=0,
        headless=True,
        workspace=str(home),
        gecko_log=str(home / "log"),
    )
    driver.start_session()
    yield driver
    driver.cleanup()


@pytest.fixture
def visit(firefox, export):
    def run(*arguments, width=1440):
        firefox.set_window_rect(width=width, height=900)
        firefox.navigate(export("html", *arguments).as_uri())

    return run


def find(firefox, selector):
    return firefox.find_elements(By.CSS_SELECTOR, selector)


def texts(firefox, selector):
    return [node.get_property("textContent") for node in find(firefox, selector)]


def test_search_sort_and_the_open_call_survive_reload_and_back(firefox, visit):
    visit(TRACES / "sorts.ltrace")
    find(firefox, "[type=search]")[0].send_keys("radix")
    find(firefox, ".calls th button")[1].click()
    before = texts(firefox, ".calls tbody tr, .detail")
    find(firefox, ".calls tbody tr:not([aria-current]) .name")[-1].click()
    after = texts(firefox, ".calls tbody tr, .detail")
    assert after != before
    firefox.refresh()
    assert texts(firefox, ".calls tbody tr, .detail") == after
    firefox.go_back()
    Wait(firefox).until(lambda _: texts(firefox, ".calls tbody tr, .detail") == before)


def test_the_keyboard_opens_a_call_and_a_step(firefox, visit):
    visit(TRACES / "sorts.ltrace")
    find(firefox, ".calls tbody tr")[0].send_keys(Keys.ARROW_DOWN)
    assert texts(firefox, ".detail h2") == texts(firefox, ".calls .text")[1:2]
    find(firefox, ".steps summary:has(.kernel)")[0].send_keys(Keys.ENTER)
    assert "occupancy limited by" in find(firefox, ".facts")[0].text


@pytest.mark.parametrize(("width", "rows"), [(1440, 8), (900, 14), (500, 14)])
def test_a_diff_fits_its_window(firefox, visit, width, rows):
    visit(TRACES / "seg-cub.ltrace", TRACES / "seg-lrb.ltrace", width=width)
    assert len(find(firefox, ".diff tbody tr")) == rows
    [frame] = find(firefox, ".diff .scroll")
    assert frame.get_property("scrollWidth") <= frame.get_property("clientWidth")


def test_a_fault_leads_the_page(firefox, visit):
    visit(TRACES / "endings-by_device_fault.ltrace")
    assert "error 719" in find(firefox, "header + .crash")[0].text
    assert texts(firefox, ".detail h2") == ["faulty (inferred)"]


def test_hostile_names_stay_text(firefox, visit, synthetic):
    visit(synthetic / "hostile.ltrace")
    assert texts(firefox, ".calls td.name") == [f"{name} › {name}" for name in HOSTILE]
    assert find(firefox, "img") == []
