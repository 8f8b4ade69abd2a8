"""Reading large inputs, beside flamegraph.pl and `go tool pprof`."""

import random
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from measure import STACKHEAT, Context, Cost, Figure, run

LINES = 1_000_000


def write_folded(path: Path, lines: int) -> None:
    """Distinct stacks, 10 to 26 deep, in no order: each leaves a recent one in its last frames."""
    rng = random.Random(1)
    names = [f"mod{n % 97}::func_{n}" for n in range(20_000)]
    recent = [["main", *rng.choices(names, k=rng.randint(9, 25))] for _ in range(2_000)]
    with path.open("w") as out:
        for _ in range(lines):
            slot = rng.randrange(len(recent))
            depth = min(26, max(10, len(recent[slot]) + rng.randint(-2, 2)))
            stack = recent[slot][: depth - rng.randint(1, 3)]
            stack += rng.choices(names, k=depth - len(stack))
            recent[slot] = stack
            out.write(f"{';'.join(stack)} {rng.randint(1, 100)}\n")


def best(command: Sequence[str | Path], rounds: int) -> Cost:
    return min((run(command) for _ in range(rounds)), key=lambda cost: cost.cpu_s)


def compared(name: str, ours: float, peer: float | None, unit: str, factor: int) -> Figure:
    target = f"at most 1/{factor}"
    if peer is None:
        return Figure(name, f"{ours:,.2f} {unit}", "not run", target, None)
    shown = f"{ours:,.2f} {unit} (1/{peer / ours:.0f})"
    return Figure(name, shown, f"{peer:,.2f} {unit}", target, ours * factor <= peer)


def figures(context: Context) -> Iterator[Figure]:
    large, small, pprof = (context.scratch / name for name in ("large", "small", "large.pb.gz"))
    write_folded(large, LINES)
    write_folded(small, LINES // 10)

    # The peers take up to a minute, so each runs once.
    ours = best([STACKHEAT, "export", large, "-f", "svg"], context.rounds)
    peer = run(["perl", context.flamegraph, large]) if context.flamegraph else None
    job = f"a million folded lines ({large.stat().st_size / 1e6:.0f} MB) to SVG"
    yield compared(f"{job}: CPU time", ours.cpu_s, peer.cpu_s if peer else None, "s", 25)
    yield compared(f"{job}: memory", ours.peak_mb, peer.peak_mb if peer else None, "MB", 4)

    growth = ours.cpu_s / best([STACKHEAT, "export", small, "-f", "svg"], context.rounds).cpu_s
    yield Figure("ten times the input", f"{growth:.1f} times", "", "at most 12", growth <= 12)

    run([STACKHEAT, "export", large, "-o", pprof])
    ours = best([STACKHEAT, "top", pprof], context.rounds)
    peer = run(["go", "tool", "pprof", "-top", pprof]) if shutil.which("go") else None
    # By the clock, since Go collects its garbage on other cores.
    yield compared("top of the same as pprof", ours.wall_s, peer.wall_s if peer else None, "s", 10)
    for path in (large, small, pprof):
        path.unlink()
