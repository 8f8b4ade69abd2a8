"""Every profile of the public corpus gives the result in its index."""

import csv
import json
import re
from collections import Counter

import pytest

from harness import ROOT, folded, info, stackheat

CORPUS = ROOT.parent / "shared/corpus"
INDEX = CORPUS / "INDEX.tsv"
pytestmark = pytest.mark.skipif(not INDEX.exists(), reason=f"no corpus at {CORPUS}")


def rows(folder, expected=""):
    lines = INDEX.read_text().splitlines() if INDEX.exists() else []
    return [
        pytest.param(CORPUS / row["file"], row["expected"], id=row["file"])
        for row in csv.DictReader(lines, delimiter="\t")
        if row["file"].startswith(folder) and re.search(expected, row["expected"])
    ]


def totals(path):
    return {value["name"]: value["total"] for value in info(path)["values"]}


@pytest.mark.parametrize("path, expected", rows("perf-script/"))
def test_perf_script(path, expected):
    wanted = {}
    for event, count, period in re.findall(
        r"([\w-]+)(?::u)?: (\d+) samples(?:, period sum (\d+))?", expected
    ):
        wanted[f"{event}-samples"] = int(count)
        if period:
            wanted[event] = int(period)
    found = info(path)
    assert {value["name"]: value["total"] for value in found["values"]} == wanted
    assert not found["warnings"]


@pytest.mark.parametrize("path, expected", rows("folded/") + rows("gprofiler/"))
def test_folded(path, expected):
    assert list(totals(path).values()) == [float(n) for n in re.findall(r"[\d.]+", expected)]


@pytest.mark.parametrize("path, expected", rows("pprof/", "samples"))
def test_pprof(path, expected):
    assert list(totals(path).values()) == [int(n) for n in re.findall(r"\d+", expected)]


@pytest.mark.parametrize("path, expected", rows("pprof/", "refused"))
def test_legacy_profile_is_refused(path, expected):
    message = stackheat("top", path, status=1).stderr
    assert "gperftools" in message and "pprof -proto" in message


@pytest.mark.parametrize("path, expected", rows("chrome-trace/", "beside it"))
def test_trace_nests_as_in_speedscope(path, expected):
    wanted = Counter()
    for line in path.with_suffix(".expected-speedscope.txt").read_text().splitlines():
        if line.startswith("#"):
            named = re.match(r"# profile: (p\d) \(", line)
            process = f"{named[1]};" if named else ""
        elif line and not line.startswith(" "):
            # speedscope makes an event's arguments part of its name.
            stack, _, time = re.sub(r" \{.*?\}", "", line).rpartition(" ")
            wanted[process + stack] += round(float(time.removesuffix("µs")) * 1000)
    assert folded(path) == wanted


@pytest.mark.parametrize("path, expected", rows("chrome-trace/", "launches"))
def test_gpu_trace(path, expected):
    calls = folded(path, "--value", "calls")
    for command, count in (("tiny", 21), ("clEnqueueReadBuffer", 1)):
        stages = [n for stack, n in calls.items() if stack.startswith(f"app;{command} (")]
        assert stages == [count] * 3
    assert not info(path)["warnings"]


def test_gprofiler_file_is_kept_whole():
    path = CORPUS / "gprofiler/profile.col"

    def parse(text):
        header, *lines = text.splitlines()
        header = json.loads(header[1:])
        applications, stacks = header.pop("application_metadata"), Counter()
        for line in lines:
            index, stack, count = re.fullmatch(r"(\d+);(.*) (\d+)", line).groups()
            stacks[json.dumps(applications[int(index)]), stack] += int(count)
        header["containers"].sort()
        header.pop("stackheat_value", None)
        return header, stacks

    assert parse(stackheat("export", path, "-f", "gprofiler").stdout) == parse(path.read_text())
