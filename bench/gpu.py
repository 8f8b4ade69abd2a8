"""What `record --gpu` costs for tiny launches on PoCL, beside the bare loop."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from measure import BUILD, STACKHEAT, Context, Figure, run

Command = Sequence[str | Path]
PROGRAM = BUILD / "bench/launches"
PIN = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
LAUNCHES = 100_000
MANY_LAUNCHES = 10_000_000
# One run differs from the next by a fifth, with how PoCL's threads happen to take turns.
LEAST_ROUNDS = 15


def output_of(command: Command) -> str:
    env = {**os.environ, "OCL_ICD_VENDORS": "pocl.icd"}
    return subprocess.run(command, check=True, capture_output=True, text=True, env=env).stdout


def recorded_launches(heat: Path) -> int:
    """Of those with times; 0 if the recording warns of any loss."""
    warnings = json.loads(output_of([STACKHEAT, "info", heat, "--json"]))["warnings"]
    rows = output_of([STACKHEAT, "gpu", heat, "--table", "kernels", "--csv"]).splitlines()
    return 0 if any("GPU" in warning for warning in warnings) else int(rows[1].split(",")[1])


def loop_figures(context: Context, record: Command, heat: Path) -> Iterator[Figure]:
    loop: Command = [PROGRAM, str(LAUNCHES)]
    ways: dict[str, Command] = {
        "the recorder free": [*record, *PIN, *loop],
        "the recorder on that core too": [*PIN, *record, *loop],
    }
    bare, floor = [], []
    seconds: dict[str, list[float]] = {way: [] for way in ways}
    lost = 0
    for _ in range(max(context.rounds, LEAST_ROUNDS)):
        bare.append(float(output_of([*PIN, *loop])))
        floor.append(float(output_of([*PIN, *loop, "floor"])))
        for way, command in ways.items():
            seconds[way].append(float(output_of(command)))
            # One more launch compiles the kernel.
            lost += LAUNCHES + 1 - recorded_launches(heat)
    floor_ratio = median(floor) / median(bare)
    for way, times in seconds.items():
        ratio = median(times) / median(bare)
        yield Figure(
            f"{LAUNCHES:,} tiny launches on one core, {way}",
            f"{ratio:.2f}x, {lost} lost",
            f"bare: {median(bare) * 1e3:.0f} ms; events and callbacks alone: {floor_ratio:.2f}x",
            "at most 1.8x, none lost",
            ratio <= 1.8 and not lost,
        )
    size = heat.stat().st_size / LAUNCHES
    yield Figure("file, a launch", f"{size:.1f} bytes", "", "at most 25 bytes", size <= 25)


def memory_figure(record: Command, heat: Path) -> Figure:
    first = MANY_LAUNCHES // 10
    script = 'for count; do "$0" $count >/dev/null; grep VmHWM /proc/$PPID/status; done'
    counts = [str(first), str(MANY_LAUNCHES - first)]
    lines = output_of([*record, *PIN, "sh", "-c", script, PROGRAM, *counts]).splitlines()
    early, late = (int(line.split()[1]) / 1024 for line in lines)
    lost = MANY_LAUNCHES + 2 - recorded_launches(heat)
    return Figure(
        "recorder's peak memory after 10 million launches",
        f"{late:.0f} MB, {lost} lost",
        f"after 1 million: {early:.0f} MB",
        "flat",
        late <= 1.5 * early and not lost,
    )


def reading_figure(heat: Path) -> Figure:
    cost = run([STACKHEAT, "gpu", heat])
    return Figure(
        "kernels, utilisation and idle causes of those 10 million",
        f"{cost.cpu_s:.1f} s, {cost.peak_mb:.0f} MB",
        "",
        "at most 64 MB",
        cost.peak_mb <= 64,
    )


def figures(context: Context) -> Iterator[Figure]:
    if not PROGRAM.exists():
        yield Figure("GPU", "not measured", "", "needs OpenCL's headers and library", None)
        return
    heat = context.scratch / "gpu.heat"
    record: Command = [STACKHEAT, "record", "--gpu", "--no-report", "-o", heat, "--"]
    yield from loop_figures(context, record, heat)
    yield memory_figure(record, heat)
    yield reading_figure(heat)
