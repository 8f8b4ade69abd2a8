"""Uses a page in Chromium."""

import json
from decimal import ROUND_HALF_UP, Decimal

from harness import stackheat

ROW = 20


class Page:
    """Each method is one of driver.js, or of Playwright's page."""

    def __init__(self, driver):
        self.driver = driver

    def __getattr__(self, method):
        def call(*parameters):
            print(json.dumps([method, *parameters]), file=self.driver.stdin, flush=True)
            reply = json.loads(self.driver.stdout.readline())
            assert "error" not in reply, reply["error"]
            return reply["result"]

        return call

    def show(self, path, view=""):
        # A change of the fragment alone would not load the file again.
        if self.url().startswith(path.as_uri()):
            self.open("about:blank")
        self.open(f"{path.as_uri()}#{view}".rstrip("#"))
        if path.suffix == ".html":
            self.wait("main .page")

    def text(self, selector):
        return " ".join(self.texts(selector))

    def place(self, across, depth):
        box = self.box("#flame canvas")
        return box["x"] + across * box["width"], box["y"] + (depth + 0.5) * ROW

    def tooltip(self):
        return self.texts("#tooltip:visible :is(strong, td)")

    def frame_at(self, across, depth):
        self.move(*self.place(across, depth))
        return self.tooltip()

    def pixel(self, across, depth):
        return self.evaluate(
            f"""{{
                const canvas = document.querySelector("#flame canvas");
                const copy = new OffscreenCanvas(1, 1).getContext("2d");
                copy.drawImage(canvas, -Math.round({across} * canvas.width), -{depth * ROW + 2});
                [...copy.getImageData(0, 0, 1, 1).data];
            }}"""
        )

    def table(self, selector="#functions"):
        return self.evaluate(
            f"""[...document.querySelectorAll("{selector} tbody tr")].map(row =>
                [...row.querySelectorAll(
                    ".amount, .share, .verdict, .name > :is(button, span[title]), .number, .line")]
                    .map(e => e.textContent))"""
        )

    def figures(self):
        return dict(zip(self.texts("header dt"), self.texts("header dd"), strict=True))

    def drag(self, selector, start, end):
        """Between two parts of its width."""
        box = self.box(selector)
        self.sweep(*(box["x"] + part * box["width"] for part in (start, end)), box["y"] + 10)

    def settings(self):
        return self.evaluate("Object.fromEntries(new URLSearchParams(location.hash.slice(1)))")


def write_folded(path, stacks):
    path.write_text("".join(f"{stack} {amount}\n" for stack, amount in stacks.items()))
    return path


def report(source, *options):
    stackheat("report", source, "-o", source.with_suffix(".html"), *options)
    return source.with_suffix(".html")


def spelled(value, unit):
    """As the page spells an amount."""
    scales = {
        "nanoseconds": {"ns": 1, "µs": 10**3, "ms": 10**6, "s": 10**9},
        "bytes": {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30},
    }.get(unit)
    if not scales or not value:
        return f"{value:,}"
    suffix, size = [scale for scale in scales.items() if value >= scale[1] * 0.9995][-1]
    number = value / size
    return f"{fixed(number, 0 if size == 1 else (number < 9.995) + (number < 99.95))} {suffix}"


def fixed(number, decimals):
    """JavaScript rounds a tie up."""
    return str(Decimal(number).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP))


def top(source, *options, listed="functions", measures=("self", "total")):
    """What `top --json` says, as the rows of a table on the page."""
    answer = json.loads(stackheat("top", source, "--json", *options).stdout)

    def cells(amount):
        return spelled(amount, answer["unit"]), f"{fixed(100 * amount / answer['total'], 2)}%"

    return sorted(
        [*(cell for measure in measures for cell in cells(row[measure])), row["name"]]
        for row in answer[listed]
        if row["total"]
    )
