"""Reading a perf.data with DWARF stacks, beside `perf script`."""

import math
import shutil
from collections.abc import Iterator

from inputs import compared
from measure import STACKHEAT, Context, Figure, regex_compile, run


def figures(context: Context) -> Iterator[Figure]:
    job = "perf.data with DWARF stacks to folded"
    data = context.scratch / "perf.data"
    # Both readers get the build-id cache that `perf record` fills, but not the user's own.
    cache = context.scratch / "build-ids"
    perf = ["perf", "--buildid-dir", str(cache)]
    record = [*perf, "record", "-F", "999", "--call-graph", "dwarf", "-o", str(data)]
    try:
        run([*record, *regex_compile(context)])
    except (OSError, RuntimeError):
        yield Figure(job, "not run", "perf cannot record here", "at most 1/10", None)
        return

    stackheat = ["env", f"PERF_BUILDID_DIR={cache}", str(STACKHEAT)]
    # In turns, so that a busy spell of the machine slows both.
    ours = peer = math.inf
    for _ in range(context.rounds):
        peer = min(peer, run([*perf, "script", "--no-inline", "-i", data]).cpu_s)
        ours = min(ours, run([*stackheat, "export", data, "-f", "folded"]).cpu_s)
    size = data.stat().st_size / 1e6
    yield compared(f"{job} ({size:.0f} MB): CPU time", ours, peer, "s", 10)
    data.unlink()
    shutil.rmtree(cache)
