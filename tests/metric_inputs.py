"""Counts of known values, as `perf stat` writes them and in recordings."""

import csv
import io

import pytest

from harness import ROOT, stackheat
from recordings import SECOND, START, Recording

CORPUS = ROOT.parent / "shared/corpus/metrics"
needs_corpus = pytest.mark.skipif(not CORPUS.exists(), reason=f"no corpus at {CORPUS}")
READING = 2
NUMBERS = ("mean", "min", "max", "stddev", "overall")


def perf_stat(*intervals, seconds=1.0):
    """The text of `perf stat -x, -I`, for dictionaries of counts."""
    return "".join(
        f"{seconds * number:16.9f},{count},,{name},1000,100.00,,\n"
        for number, counts in enumerate(intervals, 1)
        for name, count in counts.items()
    )


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def metrics(*arguments, **options):
    """{metric: its row of the CSV}, with None for an empty number."""
    table = rows(stackheat("metrics", "--csv", *arguments, **options).stdout)
    return {
        row["metric"]: row | {key: float(row[key]) if row[key] else None for key in NUMBERS}
        for row in table
    }


def overall(text, *arguments):
    return {name: row["overall"] for name, row in metrics("-", *arguments, input=text).items()}


def defines(**formulas):
    return [f"--define={name}={formula}" for name, formula in formulas.items()]


class Counts(Recording):
    def read(self, start, end, name, value, unit="count", times=(0, 0), thread=None, **labels):
        """Times are in seconds. A level has `start == end`."""
        self.do("thread", *(thread or (0, "", 0, "")))
        self.do("labels", *(part for label in labels.items() for part in label))
        start, end = round(start * SECOND), round(end * SECOND)
        return self.do("item", READING, START + start, end - start, name, unit, value, *times, 0)
