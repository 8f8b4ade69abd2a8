"""What a sample takes from its target under each engine, beside an empty sample of perf's.

The target spins, and adds up its interruptions. Most of those are the kernel's ticks, whose cost in
a virtual machine drifts by more than all the samples of a second. So one target for each profiler
and one without take short turns on one CPU, and each turn is compared with that round's bare one.
A rarer sample finds colder caches, so the empty one is taken at the rate of the engine beside it.
"""

import contextlib
import json
import os
import random
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from measure import BUILD, STACKHEAT, Context, Figure
from record import Command
from wall import PERF_EVENT_OPEN, build

STACK_BYTES = 16 << 10
TURN_US = 40_000
TURNS_PER_ROUND = 50
CLOCK_MONOTONIC_COARSE = 6


def take_turns(commands: dict[str, Command], turns: int) -> dict[str, list[float]]:
    """The microseconds lost in each turn. The profilers are kept off the targets' CPU."""
    cpus = sorted(os.sched_getaffinity(0))
    lost: dict[str, list[float]] = {name: [] for name in commands}
    with contextlib.ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, cpus)
        os.sched_setaffinity(0, cpus[:-1] or cpus)
        pipe = subprocess.PIPE
        running = {}
        for name, command in commands.items():
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
            running[name] = stack.enter_context(process)
        for _ in range(turns):
            for name, process in random.sample(list(running.items()), len(running)):
                assert process.stdin and process.stdout
                os.write(process.stdin.fileno(), b"\n")
                lost[name].append(float(process.stdout.readline()))
    return lost


def rate_hz(path: Path) -> float:
    report = subprocess.check_output([STACKHEAT, "info", "--json", path])
    return float(json.loads(report)["quality"]["rate_hz"])


def median_and_error(values: list[float]) -> tuple[float, float]:
    """The error is half the width of the median's 95% confidence interval."""
    ranked, middle, reach = sorted(values), len(values) // 2, int(len(values) ** 0.5)
    return median(ranked), (ranked[middle + reach] - ranked[middle - reach]) / 2


def figures(context: Context) -> Iterator[Figure]:
    cases = {
        "perf engine": ["perf"],
        "timer engine": ["timer"],
        "timer engine, paced thread": ["timer", "clock"],
        **({} if os.geteuid() else {"bpf engine": ["bpf"]}),
    }
    cpu = max(os.sched_getaffinity(0))
    target: Command = [BUILD / "bench/gaps", str(cpu), str(STACK_BYTES), str(TURN_US)]
    commands = {"bare": target}
    # Just off the tick, which the timer engine samples at, so as not to ride on it.
    empty_rates = (999, round(1.015 / time.clock_getres(CLOCK_MONOTONIC_COARSE)))
    for rate in empty_rates:
        perf: Command = ["perf", "record", "-q", "-e", "task-clock", "-F", str(rate)]
        commands[f"{rate}"] = [*perf, "-o", context.scratch / f"{rate}.data", "--", *target]
    for name, (engine, *arguments) in cases.items():
        record: Command = [STACKHEAT, "record", "--engine", engine, "--no-report"]
        commands[name] = [*record, "-o", context.scratch / name, "--", *target, *arguments]
    # Or one long stall of the machine would have it paced for the rest of the run.
    unpaced = "timer engine"
    commands[unpaced] = [build(context, "refuse"), PERF_EVENT_OPEN, *commands[unpaced]]
    lost = take_turns(commands, TURNS_PER_ROUND * context.rounds)

    def cost_us(name: str, rate: float) -> tuple[float, float]:
        pairs = zip(lost[name], lost["bare"], strict=True)
        return median_and_error([(ours - bare) / (rate * TURN_US / 1e6) for ours, bare in pairs])

    for name, (engine, *_) in cases.items():
        rate = empty_rates[engine == "timer"]
        empty_us, empty_error = cost_us(f"{rate}", rate)
        ours_us, error = cost_us(name, rate_hz(context.scratch / name))
        yield Figure(
            f"target's loss a sample, 16 KB of stack, {name}",
            f"{ours_us:.1f} ± {error:.1f} µs ({ours_us / empty_us:.2f}×)",
            f"{empty_us:.1f} ± {empty_error:.1f} µs, empty at {rate} Hz",
            "2×",
            ours_us <= 2 * empty_us,
        )
