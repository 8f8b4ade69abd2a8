"""What `record` costs, beside `perf record --call-graph dwarf` and `perf script --no-inline`."""

import contextlib
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import BUILD, STACKHEAT, Context, Figure, regex_compile, run

Command = Sequence[str | Path]
ENGINES = ("perf", "timer")


@dataclass(frozen=True)
class Overhead:
    cpu_s: float
    after_exit_s: float
    file_bytes: int


def record(context: Context, engine: str) -> Command:
    return [STACKHEAT, "record", "--engine", engine, "-o", context.scratch / "bench.heat", "--"]


def perf_record(context: Context, *options: str) -> Command:
    return [
        "perf",
        "record",
        "-q",
        "-F",
        "999",
        *options,
        "-o",
        context.scratch / "perf.data",
        "--",
    ]


def overhead(context: Context, profiler: Command, then: Command, output: str) -> Overhead:
    marks = context.scratch / "marks"
    cpu_s = run([*profiler, BUILD / "bench/stopwatch", marks, *regex_compile(context)]).cpu_s
    if then:
        cpu_s += run(then).cpu_s
    end = time.monotonic()
    target_cpu_s, target_end = map(float, marks.read_text().split())
    size = (context.scratch / output).stat().st_size
    return Overhead(cpu_s - target_cpu_s, end - target_end, size)


def compile_figures(context: Context) -> Iterator[Figure]:
    script: Command = ["perf", "script", "--no-inline", "-i", context.scratch / "perf.data"]
    runs: dict[str, list[Overhead]] = {name: [] for name in ("peer", *ENGINES)}
    for _ in range(context.rounds):
        peer = perf_record(context, "--call-graph", "dwarf")
        runs["peer"].append(overhead(context, peer, script, "perf.data"))
        for engine in ENGINES:
            runs[engine].append(overhead(context, record(context, engine), [], "bench.heat"))
    for what, field, unit, scale, factor in (
        ("profiler's own CPU time", "cpu_s", "ms", 1e3, 10),
        ("from exit to report", "after_exit_s", "ms", 1e3, 20),
        ("file", "file_bytes", "KB", 1e-3, 100),
    ):
        value = {name: median(getattr(one, field) for one in runs[name]) * scale for name in runs}
        for engine in ENGINES:
            ratio = value["peer"] / value[engine]
            yield Figure(
                f"g++, {engine} engine: {what}",
                f"{value[engine]:,.0f} {unit} (1/{ratio:,.0f})",
                f"{value['peer']:,.0f} {unit}",
                f"1/{factor}",
                ratio >= factor,
            )


def peak_mb(context: Context, engine: str, compiles: int) -> float:
    """Read from /proc, since wait4() gives the peak of the compiler if that is higher."""
    loop = f'for _ in $(seq {compiles}); do "$@"; done'
    command = [*record(context, engine), "sh", "-c", loop, "sh", *regex_compile(context)]
    peak_kb = 0
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak_kb = max([peak_kb, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
            time.sleep(0.002)
    return peak_kb / 1024


def memory_figures(context: Context) -> Iterator[Figure]:
    for engine in ENGINES:
        short, long = peak_mb(context, engine, 1), peak_mb(context, engine, 10)
        yield Figure(
            f"g++, {engine} engine: peak memory, 1 and 10 compiles",
            f"{short:.0f} MB, {long:.0f} MB",
            "",
            "64 MB, flat",
            long <= min(64, 1.25 * short),
        )


def figures(context: Context) -> Iterator[Figure]:
    yield from compile_figures(context)
    yield from memory_figures(context)
