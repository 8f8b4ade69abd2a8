"""What `record --wall` costs with 1,000 sleeping threads, with switch records and without."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from measure import ROOT, STACKHEAT, Context, Figure, run

THREADS = 1000
WINDOW_S = 3
PERF_EVENT_OPEN = "298"


def scheduled(pid: int) -> tuple[float, int]:
    """The CPU seconds of a process's threads, and how often they have been given a CPU."""
    rows = [path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(row[0]) for row in rows) / 1e9, sum(int(row[2]) for row in rows)


def build(context: Context, name: str) -> Path:
    program = context.scratch / name
    source = ROOT / f"tests/programs/{name}.c"
    run(["cc", "-O2", "-D_GNU_SOURCE", "-pthread", source, "-o", program])
    return program


def sleeping_cost(command: list[str | Path]) -> tuple[float, int]:
    """The recorder's share of a core, and how often a thread of the target was woken."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as recorder:
        assert recorder.stdout
        recorder.stdout.readline()
        time.sleep(1)
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        target = next(p for p in children if Path(f"/proc/{p}/comm").read_text() == "waits\n")
        runs, before_s = scheduled(int(target))[1], scheduled(recorder.pid)[0]
        time.sleep(WINDOW_S)
        share = (scheduled(recorder.pid)[0] - before_s) / WINDOW_S
        return share, scheduled(int(target))[1] - runs


def figures(context: Context) -> Iterator[Figure]:
    target: list[str | Path] = ["--", build(context, "waits"), "idle", str(THREADS)]
    record: list[str | Path] = [STACKHEAT, "record", "--wall", "-o", context.scratch / "wall.heat"]
    cases: dict[str, list[str | Path]] = {
        "switch records": [*record, "--engine", "timer", *target],
        "perf refused": [build(context, "refuse"), PERF_EVENT_OPEN, *record, *target],
    }
    for name, command in cases.items():
        costs = [sleeping_cost(command) for _ in range(context.rounds)]
        share, woken = median(cost[0] for cost in costs), max(cost[1] for cost in costs)
        yield Figure(
            f"--wall, {THREADS:,} sleeping threads, {name}",
            f"{share:.1%} of a core; target woken {woken} times",
            "",
            "5%; never",
            share < 0.05 and not woken,
        )
