"""The size of reports, and how soon Chromium has drawn them, at first and after a zoom."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from inputs import LINES, write_folded
from measure import BUILD, ROOT, STACKHEAT, Context, Figure, regex_compile, run

LAUNCHES = 1_000_000
DRAWN = "performance.getEntriesByName('drawn')[0]?.startTime"
# From the start of a frame until that frame has been painted.
TIMED = """new Promise(done => requestAnimationFrame(() => {
    const start = performance.now();
    ACTION;
    setTimeout(() => done(performance.now() - start));
}))"""
CLICK = """const canvas = document.querySelector('#flame canvas');
    const box = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new MouseEvent('click', {clientX: box.x + 20, clientY: box.y + 70}))"""


def press(key: str) -> str:
    return f"document.dispatchEvent(new KeyboardEvent('keydown', {{key: '{key}'}}))"


class Browser:
    def __init__(self, driver: subprocess.Popen[str]) -> None:
        self.driver = driver

    def call(self, *request: str) -> Any:
        assert self.driver.stdin and self.driver.stdout
        print(json.dumps(request), file=self.driver.stdin, flush=True)
        reply = json.loads(self.driver.stdout.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["result"]

    def draw_ms(self, page: Path, view: str) -> float:
        self.call("open", "about:blank")
        self.call("open", f"{page.as_uri()}#{view}")
        self.call("until", DRAWN)
        return float(self.call("evaluate", DRAWN))

    def redraw_ms(self, actions: list[str]) -> list[float]:
        """Of the actions that change the view."""
        times = []
        for action in actions:
            before = self.call("evaluate", "document.body.innerText")
            times.append(float(self.call("evaluate", TIMED.replace("ACTION", action))))
            if self.call("evaluate", "document.body.innerText") == before:
                raise RuntimeError(f"nothing came of {action}")
        return times


def page_figures(
    context: Context, browser: Browser, name: str, page: Path, size: float, draw_ms: float
) -> Iterator[Figure]:
    actual = page.stat().st_size
    yield Figure(
        f"{name}: size", f"{actual / 1e3:,.0f} KB", "", f"{size / 1e3:,.0f} KB", actual < size
    )
    views = {"flame graph": ("", [CLICK, press("Escape")])}
    if page.with_suffix(".heat").exists():
        views["timeline"] = ("page=timeline", [press(key) for key in "wwwsss"])
    for title, (view, actions) in views.items():
        first = median(browser.draw_ms(page, view) for _ in range(context.rounds))
        yield Figure(
            f"{name}: {title} drawn", f"{first:,.0f} ms", "", f"{draw_ms:,.0f} ms", first < draw_ms
        )
        again = median(browser.redraw_ms(actions * context.rounds))
        yield Figure(f"{name}: {title} zoomed", f"{again:.0f} ms", "", "50 ms", again < 50)


def figures(context: Context) -> Iterator[Figure]:
    compiled, stacks, launches = (context.scratch / name for name in ("g++", "stacks", "launches"))
    run([STACKHEAT, "record", "-o", f"{compiled}.heat", "--", *regex_compile(context)])
    write_folded(stacks, LINES)
    run([STACKHEAT, "report", stacks, "-o", f"{stacks}.html"])
    stacks.write_text("")
    empty = context.scratch / "empty.html"
    run([STACKHEAT, "report", stacks, "-o", empty])
    cases = [
        ("the report of g++", compiled, 500e3, 300),
        ("a report of a million stacks", stacks, 10e6, 2000),
    ]
    if (program := BUILD / "bench/launches").exists():
        os.environ.setdefault("OCL_ICD_VENDORS", "pocl.icd")
        run([STACKHEAT, "record", "--gpu", "-o", f"{launches}.heat", "--", program, str(LAUNCHES)])
        cases.append(("a report of a million launches", launches, 10e6, 2000))

    chromium = shutil.which("chromium") or "chromium-browser"
    command = ["node", str(ROOT / "tests/browser/driver.js"), chromium]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as driver:
        # The floor under the others. It goes first, and so bears the browser's own start.
        floor = median(Browser(driver).draw_ms(empty, "") for _ in range(context.rounds + 2))
        yield Figure("an empty report: drawn", f"{floor:,.0f} ms", "", "", None)
        for name, path, size, draw_ms in cases:
            page = path.with_suffix(".html")
            yield from page_figures(context, Browser(driver), name, page, size, draw_ms)
