"""Runs the stackheat under test, which STACKHEAT_BUILD names."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("STACKHEAT_BUILD", ROOT / "build/check")).resolve()
STACKHEAT = BUILD / "stackheat"
SANITIZED = BUILD.name == "sanitize"


def stackheat(*arguments, status=0, text=True, timeout=120, **options):
    """Runs it and checks its exit status, unless `status` is None."""
    if text:
        options = {"encoding": "utf-8", **options}
    result = subprocess.run(
        [STACKHEAT, *map(str, arguments)], capture_output=True, timeout=timeout, **options
    )
    assert_no_sanitizer_report(result.stderr)
    assert status is None or result.returncode == status, result.stderr
    return result


def assert_no_sanitizer_report(stderr):
    text = stderr if isinstance(stderr, str) else stderr.decode(errors="replace")
    assert "Sanitizer:" not in text and "runtime error:" not in text, text


def info(path):
    return json.loads(stackheat("info", path, "--json").stdout)


def folded(path, *options, **decoding):
    """{"process;outermost;...;leaf": value}"""
    stacks = Counter()
    for line in stackheat("export", path, "-f", "folded", *options, **decoding).stdout.split("\n")[
        :-1
    ]:
        stack, _, value = line.rpartition(" ")
        stacks[stack] += float(value) if "." in value else int(value)
    return stacks
