"""Runs the debug build: `cargo build --bins --examples` makes it."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRACES = ROOT / "tests/traces"
DEBUG = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"

# The names in hostile.ltrace, as every export spells them.
HOSTILE = [
    "</script><img src=x onerror=\"document.title='hacked'\">",
    "<!--<script>",
    '=CONCAT("a","b")',
    r'two\nlines,\r"quoted"',
    r"\u{1b}[2Jescape\u{7}",
    "invalid \ufffd\ufffd bytes",
    r"reversed \u{202e}txet",
    "__proto__",
]


def launchtrace(*arguments, status=0):
    done = subprocess.run(
        [DEBUG / "launchtrace", *arguments], capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stderr
    return done


def show(trace, *options):
    return json.loads(launchtrace("show", trace, "--json", *options).stdout)
