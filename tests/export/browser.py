"""Starts the system's Chromium, headless and kept off the network, and reads pages in it."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CALLS = ".calls tbody tr"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        raise RuntimeError("Chromium is missing: install it, or name it in CHROMIUM")
    with sync_playwright() as playwright:
        # Chromium's sandbox does not start as root.
        yield playwright.chromium.launch(
            executable_path=path, args=FLAGS, chromium_sandbox=os.geteuid() != 0
        )


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def column(page, table, heading):
    return texts(page, f"{table} td:nth-child({texts(page, f'{table} th').index(heading) + 1})")
