"""The GPU's part of a Chrome trace."""

import json
import random
from collections import Counter, defaultdict
from decimal import Decimal
from itertools import accumulate

import pytest

from gpu_recordings import APPENDED, NO_STAGES, NO_TIMES, GpuRecording
from harness import folded, stackheat
from recordings import APP, MS, START, Thread


class Trace:
    """Times are nanoseconds since START. Each event gets the names of its row and process."""

    def __init__(self, path, *options):
        text = stackheat("export", path, "-f", "chrome", *options).stdout
        events = json.loads(text, parse_float=Decimal)["traceEvents"]
        names = {
            (e["name"], e["pid"], e["tid"] * (e["name"] == "thread_name")): e["args"].get("name")
            for e in events
            if e["ph"] == "M"
        }
        self.rows, self.slices, self.arrows = defaultdict(list), [], defaultdict(dict)
        for event in (event for event in events if event["ph"] != "M"):
            event["start"] = int(event["ts"] * 1000) - START
            event["row"] = names["thread_name", event["pid"], event["tid"]]
            event["process"] = names["process_name", event["pid"], 0]
            if event["ph"] != "X":
                assert self.arrows[event["id"]].setdefault(event["ph"], event) is event
            elif event["cat"] == "gpu":
                event["end"] = event["start"] + int(event["dur"] * 1000)
                self.slices.append(event)
                self.rows[event["pid"], event["tid"]].append(event)

    def slice_at(self, end_of_arrow):
        row = self.rows[end_of_arrow["pid"], end_of_arrow["tid"]]
        (found,) = (s for s in row if s["start"] <= end_of_arrow["start"] <= s["end"])
        return found


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    recording = GpuRecording().device(0, "Test GPU", 0).spend(0, MS, "main")
    recording.spend(0, MS, "main;gemm", value="gpu-time")
    recording.launch("gemm", (1, 12, 1234, 2001, 5000), grid=(64, 2, 0))
    recording.launch("gemm", (1, 12, 6000, 7000, 8000), flags=APPENDED, again=True)
    recording.launch("scan", (90, 90, 90, 9000, 9500), flags=NO_STAGES, queue=1)
    recording.run("lost", 9900, 9900, flags=NO_TIMES)
    return recording.finish(MS).save(tmp_path_factory.mktemp("gpu") / "a.heat")


def drawn(trace):
    return [(s["row"], s["name"], s["start"], s["end"], s["args"]["id"]) for s in trace.slices]


def test_calls_devices_and_arrows(small):
    trace = Trace(small)
    assert drawn(trace) == [
        ("queue 0 of pid 100", "gemm", 2001, 5000, 1),
        ("queue 0 of pid 100", "gemm", 7000, 8000, 1),
        ("queue 1 of pid 100", "scan", 9000, 9500, 2),
        ("app 100: GPU calls", "enqueue", 1, 13, 1),
        ("app 100: GPU calls", "enqueue", 90, 91, 2),
        ("app 100: GPU calls", "enqueue", 9900, 9901, 3),
    ]
    assert (trace.slices[0]["process"], trace.slices[3]["pid"]) == ("GPU 0: Test GPU", APP.pid)
    assert trace.slices[0]["args"]["grid"] == [64, 2]
    ends = [
        [trace.slice_at(arrow[end])["start"] for end in "sf"] for arrow in trace.arrows.values()
    ]
    assert ends == [[1, 2001], [1, 7000], [90, 9000]]


@pytest.mark.parametrize("option", ["--device-stages", "--chrome-device-stages"])
def test_stages(small, option):
    assert sorted(row[1:] for row in drawn(Trace(small, option)) if row[1] != "enqueue") == [
        ("gemm (Appended)", 12, 6000, 1),
        ("gemm (Executed)", 2001, 5000, 1),
        ("gemm (Executed)", 7000, 8000, 1),
        ("gemm (Queued)", 12, 1234, 1),
        ("gemm (Submitted)", 1234, 2001, 1),
        ("gemm (Submitted)", 6000, 7000, 1),
        ("scan (Executed)", 9000, 9500, 2),
    ]


def test_ptis_options(small):
    for option in ("--kernel-rows", "--chrome-kernel-timeline"):
        assert [row[0] for row in drawn(Trace(small, option))[:3]] == ["gemm", "gemm", "scan"]
    implied = Trace(small, "--chrome-call-logging", "--chrome-device-timeline")
    assert drawn(implied) == drawn(Trace(small))
    stackheat("export", small, "-f", "folded", "--device-stages", status=2)


def test_a_call_that_is_left_out_has_no_arrow(small):
    trace = Trace(small, "--from", "6us")
    assert [s["start"] for s in trace.slices] == [7000, 9000, 9900] and not trace.arrows


def test_a_launch_deep_within_other_calls_has_its_arrow(tmp_path):
    recording = GpuRecording()
    for depth in range(100):
        recording.call("clSetEventCallback", 10 * depth, 5000 - 10 * depth)
    trace = Trace(recording.run("k", 2000, 2100).finish(5000).save(tmp_path / "a.heat"))
    (arrow,) = trace.arrows.values()
    assert [trace.slice_at(arrow[end])["name"] for end in "sf"] == ["enqueue", "k"]


def test_time_on_the_device_is_not_drawn_on_the_thread(small, tmp_path):
    stackheat("export", small, "-o", tmp_path / "a.json")
    assert folded(tmp_path / "a.json", "--value", "wall-time") == {"app;main": MS}
    events = json.loads((tmp_path / "a.json").read_text())["traceEvents"]
    assert [(e["name"], e["dur"]) for e in events if e["cat"] == "sample"] == [("main", 1000)]


def test_rows_are_as_few_as_the_overlap_allows(tmp_path):
    rng, recording = random.Random(1), GpuRecording()
    for call in rng.sample(range(0, 10**6, 20), 1000):
        times = [call + 10 * step for step in (0, *sorted(rng.sample(range(1, 3000), 4)))]
        times = [time + 3 * (stage % 2) for stage, time in enumerate(times)]
        recording.launch("k", times, thread=Thread(100, "app", 100 + call % 3, "t"))
    trace = Trace(recording.finish(2 * 10**6).save(tmp_path / "a.heat"), "--device-stages")

    for row in trace.rows.values():
        assert all(a["end"] < b["start"] for a, b in zip(row, row[1:], strict=False))
    for stage in ("k (Queued)", "k (Submitted)", "k (Executed)"):
        slices = [s for s in trace.slices if s["name"] == stage]
        changes = Counter(s["start"] for s in slices)
        changes.subtract(s["end"] for s in slices)
        deepest = max(accumulate(changes[time] for time in sorted(changes)))
        assert (len(slices), len({s["tid"] for s in slices})) == (1000, deepest)
    assert len(trace.arrows) == 1000
    for number, arrow in trace.arrows.items():
        assert [trace.slice_at(arrow[end])["args"]["id"] for end in "sf"] == [number, number]
