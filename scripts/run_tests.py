"""Runs the linters, then the tests on the plain and on the sanitized build, and sums them up."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import lint


def run_suite(build: Path) -> Counter[str]:
    print(f"\nTesting {build.relative_to(lint.ROOT)}", flush=True)
    results = build / "results.xml"
    results.unlink(missing_ok=True)
    workers = min(os.cpu_count() or 1, 8)
    status = subprocess.call(
        [sys.executable, "-m", "pytest", f"-n{workers}", f"--junitxml={results}"],
        env={**os.environ, "STACKHEAT_BUILD": str(build)},
    )
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(results).iter("testcase") if results.exists() else ():
        tags = {child.tag for child in case}
        failed = tags & {"failure", "error"}
        counts["failed" if failed else "skipped" if "skipped" in tags else "passed"] += 1
    if status and not counts["failed"]:
        counts["failed"] = 1
    return counts


def main() -> bool:
    os.chdir(lint.ROOT)
    counts = Counter("passed" if ok else "failed" for ok in lint.run_all(lint.checks([])).values())
    for build in ("build/check", "build/sanitize"):
        counts += run_suite(lint.ROOT / build)
    print(f"\n{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return counts["failed"] > 0


if __name__ == "__main__":
    sys.exit(main())
