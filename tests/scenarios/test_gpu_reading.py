"""Tables, idle time and traces of real OpenCL programs."""

import json
import re
import signal
from bisect import bisect_right
from collections import Counter
from decimal import Decimal

import pytest
import test_gpu

from gpu_recordings import table
from harness import folded, stackheat
from recordings import MS

bench = test_gpu.bench


def slices_of(path):
    text = stackheat("export", path, "-f", "chrome", "--device-stages").stdout
    events = json.loads(text, parse_float=Decimal)["traceEvents"]
    return [event for event in events if event["cat"] == "gpu"]


def test_a_gate_and_work_on_the_host_are_told_apart(bench):
    recording = bench.scenario("timeline")
    assert re.search(r"GPU 0: .*\(OpenCL\)\n  utilisation .*clock error", recording.result.stderr)
    assert re.search(r"top cause of idleness, .*: \w", recording.result.stderr)

    idle = folded(recording.path, "--value", "gpu-idle-time")
    gated = table(recording.path, "launches")[-1]
    waited = sum(ns for stack, ns in idle.items() if re.search(r"behind_gate;.*spin_\[g\]$", stack))
    assert waited == gated["BeginNs"] - gated["QueuedNs"] >= 50 * MS
    causes = {row["Name"]: row for row in table(recording.path, "idle")}
    assert causes["compute_on_host"]["TotalDurationNs"] > 0.8 * 5 * 40 * MS
    assert sum(row["TotalDurationNs"] for row in causes.values()) == idle.total()

    copies = {row["Name"]: row["Bytes"] for row in table(recording.path, "copies")}
    assert copies["clEnqueueWriteBuffer"] == 1 << 20
    kernels = sum(row["TotalDurationNs"] for row in table(recording.path, "kernels"))
    assert kernels == folded(recording.path, "--value", "gpu-time").total()

    events = slices_of(recording.path)
    last = [event for event in events if event["name"] == "spin (Executed)"][-1]
    own = {e["name"]: e for e in events if e.get("args", {}).get("id") == last["args"]["id"]}
    assert own["clEnqueueNDRangeKernel"]["ts"] * 1000 == gated["CallNs"]
    assert own["spin (Queued)"]["dur"] + own["spin (Submitted)"]["dur"] == Decimal(waited) / 1000
    arrow = {e["ph"]: e["ts"] for e in events if e.get("id") == last["args"]["id"]}
    assert arrow == {"s": own["clEnqueueNDRangeKernel"]["ts"], "f": last["ts"]}


def test_a_trace_is_whole_after_a_kill(bench):
    recording = bench.scenario("die", int(signal.SIGKILL), status=128 + signal.SIGKILL)
    names = Counter(event["name"] for event in slices_of(recording.path))
    assert [names[f"spin ({stage})"] for stage in ("Queued", "Submitted", "Executed")] == [500] * 3
    assert (names["clEnqueueNDRangeKernel"], names["launch"]) == (503, 2 * 500)


def true_idle_time(output, launches):
    """By function, from the program's own account of where it was during each gap."""
    functions, times = zip(*(line.split() for line in output.splitlines()), strict=True)
    times, truth = [*map(int, times), 2**63], Counter()
    for before, after in zip(launches, launches[1:], strict=False):
        now = before["EndNs"]
        while now < after["BeginNs"]:
            index = bisect_right(times, now)
            until = min(times[index], after["BeginNs"])
            truth[functions[index - 1]] += until - now
            now = until
    return truth


@pytest.mark.parametrize(("mode", "wait"), [("timer", "poll"), ("refused", "finish")])
def test_short_gaps_go_to_what_ran_in_them(bench, mode, wait):
    program = bench.lab.build("idle.c", "-Wl,--no-as-needed", "-lOpenCL")
    recording = bench.record(program, wait, 600, mode=mode)
    truth = true_idle_time(recording.result.stdout, table(recording.path, "launches"))
    found = {row["Name"]: row["TotalDurationNs"] for row in table(recording.path, "idle")}
    assert sum(found.values()) == truth.total()
    # A thread that is preempted has the stack of its next sample, so on a busy machine the shares
    # of the others are loose.
    for function in ("prepare", "wait_for_input"):
        assert found[function] > 0.55 * truth[function], (found, truth)
