"""What `record --alloc` adds to a program, beside heaptrack."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from measure import BUILD, STACKHEAT, Context, Figure, run

Command = Sequence[str | Path]
SQL = """
    create table t(a integer primary key, b text);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
        insert into t select i, printf('%08x-%d', i * 2654435761 % 4294967296, i) from n;
    create index by_b on t(b);
    select sum(length(upper(b) || lower(b))) from t;"""


def profilers(context: Context) -> dict[str, Command]:
    record: Command = [STACKHEAT, "record", "--no-report", "-o", context.scratch / "alloc.heat"]
    return {
        "alone": [],
        "heaptrack": ["heaptrack", "-o", context.scratch / "peer"],
        "cpu": [*record, "--"],
        "sampled": [*record, "--alloc", "--"],
        "exact": [*record, "--alloc=1", "--"],
    }


def pair_ns(context: Context, profiler: Command, stretches: int) -> float:
    output = context.scratch / "pairs"
    run([*profiler, BUILD / "bench/pairs", str(stretches)], output)
    return float(re.findall(r"^[\d.]+$", output.read_text(), re.M)[0])


def pair_figures(context: Context) -> Iterator[Figure]:
    """The least of all rounds counts, since whatever else the machine does only adds."""
    stretches = {"alone": 150, "cpu": 150, "sampled": 150, "exact": 4, "heaptrack": 4}
    rounds = [
        {name: pair_ns(context, how, stretches[name]) for name, how in profilers(context).items()}
        for _ in range(context.rounds)
    ]
    least = {name: min(one[name] for one in rounds) for name in stretches}
    peer, ours = least["heaptrack"] - least["alone"], least["sampled"] - least["cpu"]
    yield Figure(
        f"`--alloc`: added to a malloc and free of {least['alone']:.0f} ns",
        f"{ours:.1f} ns",
        f"{peer:.0f} ns",
        "1/50 of the peer's; aim 3 ns",
        ours <= peer / 50,
    )
    exact = least["exact"] - least["cpu"]
    yield Figure("`--alloc=1`: the same", f"{exact:.0f} ns", f"{peer:.0f} ns", "", None)


def sqlite_figures(context: Context) -> Iterator[Figure]:
    costs: dict[str, list[float]] = {name: [] for name in profilers(context)}
    for _ in range(context.rounds):
        for name, profiler in profilers(context).items():
            costs[name].append(run([*profiler, "sqlite3", ":memory:", SQL]).cpu_s)
    ratio = {name: f"{median(costs[name]) / median(costs['alone']):.2f}x" for name in costs}
    for name, option in (("sampled", "--alloc"), ("exact", "--alloc=1")):
        what = f"`{option}` on sqlite3: CPU time, with the profiler's"
        yield Figure(what, ratio[name], ratio["heaptrack"], "", None)

    output = context.scratch / "counts"
    run([STACKHEAT, "info", "--json", context.scratch / "alloc.heat"], output)
    totals = {value["name"]: value["total"] for value in json.loads(output.read_text())["values"]}
    run(["heaptrack_print", *context.scratch.glob("peer.*")], output)
    theirs = int(re.findall(r"calls to allocation functions: (\d+)", output.read_text())[0])
    yield Figure(
        "`--alloc=1` on sqlite3: allocations",
        f"{totals['alloc-samples']:,}",
        f"{theirs:,}",
        "equal, but for the one of heaptrack's libstdc++",
        totals["alloc-samples"] == theirs - 1,
    )


def figures(context: Context) -> Iterator[Figure]:
    yield from pair_figures(context)
    yield from sqlite_figures(context)
