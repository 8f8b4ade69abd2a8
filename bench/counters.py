"""What counting costs at 1 s intervals once it is under way, beside `perf stat -I 1000`."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from measure import STACKHEAT, Context, Figure

Command = Sequence[str | Path]
SETTLE_S, WINDOW_S = 3, 15
TARGET_PERCENT = 0.2
# Each thread runs in every interval, so that none can be passed over as idle.
THREADS = """
import sys, threading, time
def work():
    while True:
        time.sleep(0.2)
for _ in range(int(sys.argv[1]) - 1):
    threading.Thread(target=work).start()
work()
"""


def cpu_s(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def shares_of_a_core(commands: Sequence[Command]) -> list[float]:
    """In percent, of each command's own process, while all run side by side."""
    with contextlib.ExitStack() as stack:
        quiet = subprocess.DEVNULL
        processes = [
            stack.enter_context(subprocess.Popen(command, stdout=quiet, stderr=quiet))
            for command in commands
        ]
        time.sleep(SETTLE_S)
        before = [cpu_s(process.pid) for process in processes]
        time.sleep(WINDOW_S)
        after = [cpu_s(process.pid) for process in processes]
    return [100 * (end - start) / WINDOW_S for start, end in zip(before, after, strict=True)]


def figures(context: Context) -> Iterator[Figure]:
    for threads in (1, 64):
        target = ["--", "timeout", f"{SETTLE_S + WINDOW_S + 1}", sys.executable, "-c", THREADS]
        target.append(str(threads))
        record: Command = [STACKHEAT, "record", "--no-report", "-o"]
        live, peer, with_metrics, without = shares_of_a_core(
            [
                [STACKHEAT, "metrics", *target],
                ["perf", "stat", "-I", "1000", *target],
                [*record, context.scratch / "with.heat", "--metrics", *target],
                [*record, context.scratch / "without.heat", *target],
            ]
        )
        for name, ours in (("`metrics`", live), ("`record --metrics`", with_metrics - without)):
            yield Figure(
                f"cost of counting at 1 s: {name}, {threads} thread{'s' * (threads > 1)}",
                f"{ours:.3f}% of a core",
                f"`perf stat -I`, events only: {peer:.3f}%",
                f"under {TARGET_PERCENT}%",
                ours < TARGET_PERCENT,
            )
