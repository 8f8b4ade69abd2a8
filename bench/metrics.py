"""Loading Intel's metrics for Sapphire Rapids, beside `jq .` on the same file."""

import math
import shutil
from collections.abc import Iterator

from measure import ROOT, STACKHEAT, Context, Figure, run

DEFINITIONS = ROOT.parent / "shared/corpus/metrics/sapphirerapids_metrics.json"


def figures(context: Context) -> Iterator[Figure]:
    job, target = "load and list Intel's Sapphire Rapids metrics: CPU time", "at most `jq .`"
    if not DEFINITIONS.exists() or not shutil.which("jq"):
        yield Figure(job, "not run", "needs jq and Intel's file", target, None)
        return
    ours = peer = math.inf
    for _ in range(10 * context.rounds):
        peer = min(peer, run(["jq", ".", DEFINITIONS]).cpu_s)
        ours = min(ours, run([STACKHEAT, "metrics", "--list", "--metrics-file", DEFINITIONS]).cpu_s)
    yield Figure(job, f"{1000 * ours:.1f} ms", f"{1000 * peer:.1f} ms", target, ours <= peer)
