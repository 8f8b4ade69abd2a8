"""Definition files, against evaluations that share nothing with the product."""

import json
import random
import re

import pytest

from harness import ROOT, stackheat
from metric_inputs import CORPUS, metrics, needs_corpus, overall, perf_stat, rows

SECONDS = 2.5


def listed(*arguments):
    text = stackheat("metrics", "--list", "--csv", *arguments).stdout
    return {row["metric"]: row for row in rows(text)}


def seeded(names, seed):
    generator = random.Random(seed)
    return {name: generator.randrange(10**6, 10**10) for name in sorted(set(names))}


def constants(values):
    return [f"--const={name}={number}" for name, number in values.items()]


def evaluate(formula, names):
    """The grammars are near enough to Python's."""
    try:
        return float(eval(formula.strip(), {"min": min, "max": max}, names))
    except ZeroDivisionError:
        return None


@needs_corpus
@pytest.mark.parametrize("seed", range(3))
def test_intels_formulas(seed):
    path = CORPUS / "sapphirerapids_metrics.json"
    definitions = json.loads(path.read_text())["Metrics"]
    counts = seeded((event["Name"] for m in definitions for event in m["Events"]), seed)
    machine = {
        "HYPERTHREADING_ON": seed % 2,
        "THREADS_PER_CORE": 1 + seed % 2,
        "SYSTEM_TSC_FREQ": 2.1e9,
        "CHAS_PER_SOCKET": 56,
        "SOCKET_COUNT": 2,
        "system.sockets[0].cpus.count * system.socket_count": 224,
    }
    known = counts | machine | {"DURATIONTIMEINMILLISECONDS": 1000 * SECONDS, "20": 20}
    expected = {
        m["MetricName"]: evaluate(
            m["Formula"],
            {each["Alias"]: known[each["Name"]] for each in m["Events"] + m["Constants"]}
            | {"DURATIONTIMEINSECONDS": SECONDS},
        )
        for m in definitions
    }
    assert len(expected) > 300
    text = perf_stat(counts, seconds=SECONDS)
    assert overall(text, "--metrics-file", path, *constants(machine)) == pytest.approx(
        expected, rel=1e-9, abs=1e-12
    )


@needs_corpus
def test_perfspects_formulas_take_counts_per_second():
    definitions = json.loads((CORPUS / "genoa.json").read_text())
    variable = re.compile(r"\[(.*?)\]")
    machine = {"SYSTEM_TSC_FREQ": 2e9, "TSC": 64e9, "TXN": 500}
    names = {name for m in definitions for name in variable.findall(m["expression"])}
    counts = seeded(names - set(machine), 1)
    known = {name: count / SECONDS for name, count in counts.items()} | machine
    expected = {
        m["name"]: evaluate(variable.sub(lambda name: str(known[name[1]]), m["expression"]), {})
        for m in definitions
    }
    files = [f"--metrics-file={CORPUS / name}" for name in ("genoa.json", "genoa.txt")]
    text = perf_stat(counts, seconds=SECONDS)
    assert overall(text, *files, *constants(machine)) == pytest.approx(expected, rel=1e-9)


@needs_corpus
@pytest.mark.parametrize("revision", [0, 3])
def test_linuxs_formulas(revision):
    path = CORPUS / "neoverse-n2-metrics.json"
    definitions = json.loads(path.read_text())
    counts = seeded(
        re.findall(r"\b[A-Z][A-Z0-9_]+", " ".join(m["MetricExpr"] for m in definitions)), 2
    )
    cpuid = 0x410FD490 + revision
    known = counts | {"slots": 5, "strcmp_cpuid_str": lambda first: cpuid >= first}
    expected = {}
    for m in definitions:
        name = m.get("MetricName") or m["ArchStdEvent"]
        known[name] = evaluate(m["MetricExpr"].replace("#", ""), known)
        expected[name] = known[name] * float(re.match(r"\d+", m.get("ScaleUnit", "1"))[0])
    machine = ["--const=slots=5", f"--cpuid={cpuid:#018x}"]
    text = perf_stat(counts)
    assert overall(text, "--metrics-file", path, *machine) == pytest.approx(expected, rel=1e-9)
    # The built-in ones are the same four.
    built_in = overall(text, "-m", "topdown1", *machine)
    assert built_in == pytest.approx({name: expected[name] for name in built_in}, rel=1e-9)


@needs_corpus
def test_every_file_loads():
    paths = sorted(CORPUS.iterdir())
    assert len(paths) >= 7
    for path in paths:
        assert listed("--metrics-file", path), path
    xml = "".join(path.read_text() for path in CORPUS.glob("*.xml"))
    names = set(re.findall(r'<metric\s+name="?(\w+)', re.sub(r"(?m)^\s*#.*", "", xml)))
    assert set(listed("--metrics-file", CORPUS / "metrics.xml")) == names


@needs_corpus
def test_rocprofilers_formulas():
    hits, misses = (
        {f"{name}[{i}]": step * i for i in range(16)}
        for name, step in (("TCC_HIT", 3), ("TCC_MISS", 1))
    )
    text = perf_stat(hits | misses | {"GRBM_COUNT": 8, "GRBM_GUI_ACTIVE": 2})
    options = ["--metrics-file", CORPUS / "metrics.xml", "-m", "L2CacheHit,TCC_HIT_sum,GPUBusy"]
    expected = {"L2CacheHit": 75, "TCC_HIT_sum": 360, "GPUBusy": 25}
    assert overall(text, *options, "--gpu-arch=gfx906") == expected
    # This one has 32 instances.
    assert overall(text, *options, "--gpu-arch=gfx90a")["TCC_HIT_sum"] is None


XML = """#include "basic.xml"
# A comment
<old_expr>
  <metric name="Peak" expr=max(HIT,2) descr="The most > the least"></metric>
  <metric name=Ratio expr=10-3-2></metric>
</old_expr>
<new_expr base="old_expr">
  <metric name="Ratio"
    expr=(sum(HIT,2) + 2) / WAVES
    descr="spaces"
  ></metric>
</new_expr>
<old base="old_expr"></old>
<new base="new_expr"></new>
<global><metric name="Twice" expr="2 * Ratio"/></global>
"""


def test_sections_of_rocprofilers_files(tmp_path):
    (tmp_path / "basic.xml").write_text("<new><metric name=WAVES block=SQ event=4></metric></new>")
    (tmp_path / "m.xml").write_text(XML)
    text, load = (
        perf_stat({"HIT[0]": 1, "HIT[1]": 5, "WAVES": 4}),
        f"--metrics-file={tmp_path}/m.xml",
    )
    assert overall(text, load, "--gpu-arch=old") == {"Peak": 5, "Ratio": 5, "Twice": 10}
    assert overall(text, load, "--gpu-arch=new") == {"WAVES": 4, "Peak": 5, "Ratio": 2, "Twice": 4}
    table = metrics("-", load, input=text)
    assert (table["Peak"]["note"], table["Twice"]["note"]) == ("", "as defined for old_expr")
    assert "no section <x>" in stackheat("metrics", "--list", load, "--gpu-arch=x", status=2).stderr


OWN = {
    "constants": {"line": 64},
    "metrics": [
        {"name": "größe, in B", "expression": "#line * a", "unit": "B", "groups": "mine"},
        {"name": "=either", "expression": "absent"},
        {"name": "=either", "expression": "a"},
    ],
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_our_own_files_as_people_save_them(tmp_path, encoding):
    path = tmp_path / "mine.json"
    path.write_text(json.dumps(OWN, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    text = perf_stat({"a": 2})
    assert overall(text, "--metrics-file", path) == {"größe, in B": 128, "'=either": 2}
    for pick in ("größe, in B", "MINE"):
        assert overall(text, "--metrics-file", path, "-m", pick) == {"größe, in B": 128}


@pytest.mark.parametrize(
    "text, place, cause",
    [
        ('[{"name": "m",\r\n "expression": "[a] + * 2"}]', "2:23", "not '*'"),
        ('[{"MetricName": "é", "MetricExpr": "a\\\\-b \\u002b )"}]', "1:50", "not ')'"),
        ('{"Metrics": [\n{"MetricName": "m", "Formula": "( a"}]}', "2:36", "formula ends"),
        ('[{"name": "m", "expression": "1"},\n]', "2:1", "not JSON"),
        ('[{"name": "m", "expression": "1"},\n  {"name": "n"}]', "2:3", "expected a metric"),
        ('{"x": [1], "Metrics": [\n {"Formula": "1"}]}', "2:2", "has no name"),
        ("<global>\n<metric name=m expr=A+*B></metric>\n</global>", "2:23", "not '*'"),
        ('<global>\n<metric name="m></metric>', "2:14", "no end"),
        ("<global>\n<metric name=m expr=1></metric>", "1:1", "is the file cut"),
        ('<a base="b"></a>', "1:1", "no section <b>"),
        ('\n#include "absent.xml"', "2:10", "absent.xml"),
        ('#include "bad"', "1:10", "include itself"),
        ("# metrics\nipc = a / b", "2:1", "expected definitions"),
    ],
)
def test_an_error_names_its_place(tmp_path, text, place, cause):
    (tmp_path / "bad").write_bytes(text.encode())
    message = stackheat("metrics", "--list", "--metrics-file=bad", cwd=tmp_path, status=1).stderr
    assert message.startswith(f"stackheat: bad:{place}: ") and cause in message


def test_a_hybrid_cpus_kinds_of_core_stay_apart(tmp_path):
    definitions = [
        {"MetricName": name, "MetricExpr": formula, "Unit": unit}
        for unit in ("cpu_atom", "cpu_core")
        for name, formula in {"clks": f"{unit}@cycles@", "twice": "2 * clks"}.items()
    ]
    (tmp_path / "m.json").write_text(json.dumps(definitions))
    text = perf_stat({"cpu_core/cycles/": 5, "cpu_atom/cycles/": 3})
    values = overall(text, "--metrics-file", tmp_path / "m.json")
    assert values == {"clks (cpu_atom)": 3, "twice (cpu_atom)": 6, "clks": 5, "twice": 10}


def test_a_long_chain_of_definitions(tmp_path):
    chain = [{"MetricName": f"m{i}", "MetricExpr": f"m{i + 1} + 1"} for i in range(15000)]
    (tmp_path / "chain.json").write_text(json.dumps(chain))
    options = ["--metrics-file", tmp_path / "chain.json", "-m", "m0"]
    assert overall(perf_stat({"m15000": 1}), *options) == {"m0": 15001}


CPUS = {
    "GenuineIntel-6-8F-8": 12,
    "GenuineIntel-6-AD-1": 12,
    "GenuineIntel-6-6A-6": 12,
    "GenuineIntel-6-AF-3": 9,
    "AuthenticAMD-25-11-1": 13,
    "AuthenticAMD-26-2-1": 13,
    "0x00000000410fd4f0": 4,
    "0x00000000411fd401": 4,
    "0x00000000410fd841": 8,
    "0x00000000413fd0c1": 2,
}
BUILT_IN = [json.loads(path.read_text()) for path in (ROOT / "src/metric/built_in").iterdir()]


def test_each_cpu_has_its_top_down_metrics():
    formulas = " ".join(m.get("expression", "") for file in BUILT_IN for m in file["metrics"])
    text = perf_stat(seeded(re.findall(r"\[(.*?)\]", formulas), 3))
    for cpuid, count in CPUS.items():
        slots = ["--const=slots=8"] if cpuid.startswith("0x") else []
        table = metrics("-", "-m", "topdown", "--cpuid", cpuid, *slots, input=text)
        had = [row for row in table.values() if row["overall"] is not None]
        assert len(had) >= count and not any(row["note"] for row in had), cpuid


def test_each_built_in_metric_has_a_unit_and_a_meaning():
    table = listed("--cpuid=AuthenticAMD-25-11-1")
    assert {"IPC", "CPI", "retiring", "page-faults"} <= set(table)
    assert set(table) == {m["name"] for file in BUILT_IN for m in file["metrics"]}
    assert all(row["unit"] and row["description"].startswith("If high: ") for row in table.values())


@needs_corpus
def test_built_in_top_down_equals_intels():
    path = CORPUS / "sapphirerapids_metrics.json"
    slots = {"RETIRING": 30, "BAD_SPECULATION": 10, "FRONTEND_BOUND": 20, "BACKEND_BOUND": 40}
    slots |= {
        "HEAVY_OPERATIONS": 4,
        "BRANCH_MISPREDICTS": 7,
        "FETCH_LATENCY": 13,
        "MEMORY_BOUND": 31,
    }
    counts = {f"PERF_METRICS.{name}": count for name, count in slots.items()}
    text = perf_stat(counts | {"TOPDOWN.SLOTS:perf_metrics": 101, "INT_MISC.UOP_DROPPING": 2})
    intels = {name.lower(): n for name, n in overall(text, "--metrics-file", path).items()}
    ours = overall(text, "-m", "topdown", "--cpuid=GenuineIntel-6-8F-8")
    assert len(ours) == 12 and None not in ours.values()
    assert ours == pytest.approx({name: intels[name] for name in ours})


@needs_corpus
def test_built_in_codes_equal_intels_table():
    table = json.loads((CORPUS / "sapphirerapids_core.json").read_text())["Events"]
    events = {event["EventName"]: event for event in table}
    ours = json.loads((ROOT / "src/metric/built_in/intel_sapphire_rapids.json").read_text())
    for name, encoding in ours["counters"].items():
        terms = {key: int(number, 0) for key, number in re.findall(r"(\w+)=(\w+)", encoding)}
        keys = {
            "event": "EventCode",
            "umask": "UMask",
            "cmask": "CounterMask",
            "edge": "EdgeDetect",
        }
        expected = {term: int(events[name][key], 0) for term, key in keys.items()}
        assert terms == {term: number for term, number in expected.items() if number}, name
