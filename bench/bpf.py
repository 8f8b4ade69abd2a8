"""What the bpf engine costs its target and the recorder. It takes root."""

import os
import subprocess
import time
from collections.abc import Iterator
from statistics import median

from measure import BUILD, STACKHEAT, Context, Figure, regex_compile, run
from record import Command, record
from wall import build, scheduled


def recorder_cost(context: Context) -> Figure:
    """Both threads of the recorder, during the compiles that follow a first."""
    script = '"$@"; echo; "$@"; "$@"; echo; read _'
    command = [*record(context, "bpf"), "sh", "-c", script, "sh", *regex_compile(context)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as recorder:  # type: ignore[call-overload]
        start = time.monotonic()
        recorder.stdout.readline()
        warm_s, before_s = time.monotonic() - start, scheduled(recorder.pid)[0]
        recorder.stdout.readline()
        spent_s = scheduled(recorder.pid)[0] - before_s
    export: Command = [STACKHEAT, "export", "-f", "folded", "--from", f"{warm_s:.3f}s"]
    lines = subprocess.check_output([*export, context.scratch / "bench.heat"]).splitlines()
    cost_us = spent_s / sum(int(line.split()[-1]) for line in lines) * 1e6
    return Figure(
        "g++, bpf engine: recorder's CPU time a sample, warm",
        f"{cost_us:.1f} µs",
        "",
        "15 µs",
        cost_us <= 15,
    )


def trip_ns(context: Context, profiler: Command) -> float:
    run([*profiler, BUILD / "bench/pingpong"], context.scratch / "trip")
    return float((context.scratch / "trip").read_text())


def ping_pong(context: Context) -> Figure:
    def with_wall(engine: str) -> Command:
        return [*record(context, engine)[:-1], "--wall", "--no-report", "--"]

    # The machine's speed drifts, so each run is compared with the bare one next to it.
    profilers: list[Command] = [with_wall("bpf"), [], with_wall("perf")]
    runs = [[trip_ns(context, one) for one in profilers] for _ in range(3 * context.rounds)]
    bare = median(one[1] for one in runs)
    ours, peer = (bare * median(one[column] / one[1] for one in runs) for column in (0, 2))
    return Figure(
        f"--wall on a pipe ping-pong of {bare / 1e3:.2f} µs a round trip, bpf engine",
        f"{ours / bare - 1:+.1%}",
        f"{peer / bare - 1:+.1%}, perf engine",
        "+10%",
        ours <= 1.1 * bare,
    )


def first_sample_ms(context: Context, pid: int, *flags: str) -> float:
    """From before the recorder is run, rounded up to 10 ms."""
    path = context.scratch / "attach.heat"
    start = time.time()
    attach: Command = [STACKHEAT, "record", "--engine", "bpf", "--no-report", *flags, "-o", path]
    run([*attach, "-p", str(pid), "--duration", "0.3s"])
    for limit_ms in range(10, 1000, 10):
        moment = time.strftime("%FT%T", time.gmtime(start + limit_ms / 1e3))
        fraction = f"{(start + limit_ms / 1e3) % 1:.6f}"[1:]
        export: Command = [
            STACKHEAT,
            "export",
            "-f",
            "folded",
            "--to",
            f"{moment}{fraction}Z",
            path,
        ]
        if subprocess.run(export, capture_output=True, check=False).stdout:
            return limit_ms
    raise RuntimeError("no sample within a second")


def attach_delay(context: Context) -> Iterator[Figure]:
    with subprocess.Popen(
        [build(context, "outside"), "serves"], stdout=subprocess.DEVNULL
    ) as target:
        try:
            for flags in ((), ("--wall",)):
                delay = median(
                    first_sample_ms(context, target.pid, *flags) for _ in range(context.rounds)
                )
                name = " ".join(["from the start of record", *flags, "-p to its first sample"])
                yield Figure(name, f"{delay:.0f} ms", "", "200 ms", delay < 200)
        finally:
            target.kill()


def figures(context: Context) -> Iterator[Figure]:
    if os.geteuid():
        yield Figure("bpf engine", "not run: it takes root", "", "", None)
        return
    yield recorder_cost(context)
    yield ping_pong(context)
    yield from attach_delay(context)
