"""The output of `perf stat -x` and `-j` as an input."""

import json
import re
import shutil
import subprocess

import pytest

from harness import stackheat
from metric_inputs import defines, metrics, overall, rows

CSV = """# started on Wed May  1 12:00:00 2024

1234.56,msec,task-clock,1234560000,100.00,0.500,CPUs utilized
70,,page-faults,1234560000,100.00,56.700,/sec
9000,,cpu/event=0x3c,umask=0x1/,617280000,50.00,,
,,,,,0.25,stalled cycles per insn
<not counted>,,instructions,0,0.00,,
<not supported>,,cycles,0,100.00,,
"""
EXPECTED = {
    "task-clock": 1234.56,
    "page-faults": 70,
    "cpu/event=0x3c,umask=0x1/": 9000,
    "instructions": None,
    "cycles": None,
}


def with_separator(text, separator):
    return re.sub(r",(?!umask)", separator, text)


def with_decimal_commas(text):
    return re.sub(
        r"(?<!\d\d\d\d)(\d)\.(\d{2,6})\b|(?<=1234)\.", lambda m: m[0].replace(".", ","), text
    )


def as_json(text):
    keys = ["counter-value", "unit", "event", "event-runtime", "pcnt-running"]
    keys += ["metric-value", "metric-unit"]
    objects = []
    for line in text.splitlines()[2:]:
        fields = zip(keys, re.split(r",(?!umask)", line), strict=True)
        numeric = ("event-runtime", "pcnt-running", "metric-value")
        objects.append({k: float(v) if k in numeric else v for k, v in fields if v})
    return objects


def json_lines(text):
    return "".join(json.dumps(each) + "\n" for each in as_json(text))


FORMS = {
    "plain": CSV.encode(),
    "bom crlf": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "semicolons": with_separator(CSV, ";").encode(),
    "tabs": with_separator(CSV, "\t").encode(),
    "decimal commas": with_decimal_commas(with_separator(CSV, ";")).encode(),
    "commas for both": with_decimal_commas(CSV).encode(),
    "thousands": with_decimal_commas(with_separator(CSV, ";"))
    .replace("1234,56", "1.234,56")
    .replace("9000", "9.000")
    .encode(),
    "spaces in numbers": with_separator(CSV, ";").replace("000;", " 000;").encode(),
    "quoted": re.sub(r"(?m)^(\d[\d.]*)(?=,)|cpu/.*/", r'"\g<0>"', CSV).encode(),
    "repeated": re.sub(r"(clock|faults|0x1/),", r"\1,0.52%,", CSV).encode(),
    "repeated, commas for both": re.sub(
        r"(clock|faults|0x1/),", r"\1,0,52%,", with_decimal_commas(CSV)
    ).encode(),
    "cgroup": re.sub(r"(clock|faults|0x1/),", r"\1,system.slice/a,", CSV).encode(),
    "json": json_lines(CSV).encode(),
    "json decimal commas": re.sub(r"(\d)\.(\d)", r"\1,\2", json_lines(CSV)).encode(),
    "json unclosed": json_lines(CSV).replace("}", "").encode(),
    "json array": json.dumps(as_json(CSV), indent=2).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(tmp_path, form):
    (tmp_path / "stat").write_bytes(FORMS[form])
    result = stackheat("metrics", tmp_path / "stat", "--counters", "--json")
    data = json.loads(result.stdout)
    assert {m["name"]: m["overall"] for m in data["metrics"]} == EXPECTED
    assert data["metrics"][2]["counted_share"] == 0.5
    assert data["seconds"] == pytest.approx(2.46912)
    assert result.stderr == ""


def test_perfs_reason_is_passed_on():
    table = metrics("-", *defines(i="instructions", c="[cpu-cycles]"), input=CSV)
    assert "<not counted>" in table["i"]["note"] and "<not supported>" in table["c"]["note"]
    nothing = "<not supported>,,cycles,0,100.00,,\n"
    assert overall(nothing, *defines(has="has_event(cycles)")) == {"has": 0}


INTERVALS = """\
     1.000000000,10,,a,1000,100.00,,
     1.000000000,5,,b,1000,100.00,,
     2.000000000,30,,a,1000,100.00,,
     2.000000000,0,,b,1000,100.00,,
     3.000000000,900,,a,1000,100.00,,
     3.000000000,<not counted>,,b,0,0.00,,
     3.500000000,20,,a,1000,100.00,,
     3.500000000,5,,b,1000,100.00,,
         summary,960,,a,4000,100.00,,
960,,a,4000,100.00,,
"""


@pytest.mark.parametrize("change", [str, with_decimal_commas])
def test_statistics_over_intervals(change):
    table = metrics("-", *defines(ratio="a/b", rate="a/duration_time"), input=change(INTERVALS))
    ratio = table["ratio"]
    assert [ratio[key] for key in ("mean", "min", "max", "stddev", "overall")] == [3, 2, 4, 1, 6]
    assert ratio["note"] == "undefined in 1 of 4 intervals; not counted in 1 of 4 intervals"
    assert table["rate"]["overall"] == pytest.approx(960 / 3.5)


def test_series():
    arguments = ["metrics", "-", "--series", *defines(ratio="a/b", rate="a/duration_time")]
    text = stackheat(*arguments, "--csv", input=INTERVALS).stdout
    assert text == "time,ratio,rate\n1,2,10\n2,,30\n3,,900\n3.5,4,40\n"
    assert stackheat(*arguments, input=INTERVALS).stdout.split()[-3:] == ["3.500", "4", "40"]
    assert overall(INTERVALS, "--define=x=a", "--from=1.01s", "--to=3.1s") == {"x": 930}


@pytest.mark.parametrize(
    "places, per",
    [
        (["CPU0", "CPU1"], "cpu"),
        (["S0,4", "S1,4"], "socket"),
        (["S0-D0-C0,2", "S1-D0-C0,2"], "socket"),
    ],
)
@pytest.mark.parametrize("change", [str, with_decimal_commas])
def test_cpus_and_sockets_add_up_or_stay_apart(places, per, change):
    text = change(
        "".join(f"1.000000000,{p},{n},,a,1000,100.00,,\n" for n, p in enumerate(places, 11))
    )
    assert overall(text, "--define=x=a") == {"x": 23}
    apart = rows(
        stackheat("metrics", "-", "--define=x=a", "--per", per, "--csv", input=text).stdout
    )
    assert [(row[per], row["overall"]) for row in apart] == [("0", "11"), ("1", "12")]


def test_threads_add_up_though_one_slept():
    text = "my, app-12,5,,a,1000,100.00,,\nw-13,<not counted>,,a,0,100.00,,\n"
    text += "w-14,2,,a,900000000,100.00,,\n"
    assert overall(text, "--define=x=a") == {"x": pytest.approx(7)}


def test_a_counter_in_two_groups_is_not_added():
    text = "".join(
        f"{count},,{name},{running},50.00,,\n"
        for count, name, running in [
            (100, "instructions", 500),
            (50, "cycles", 500),
            (8, "misses", 499),
            (80, "instructions", 499),
        ]
    )
    formulas = defines(i="instructions", a="instructions/cycles", b="misses/instructions")
    assert overall(text, *formulas) == pytest.approx({"i": 100, "a": 2, "b": 0.1})


def test_user_mode_stands_in_and_says_so():
    text = (
        "6,,instructions:u,9,100.00,,\n2,,cycles:u,9,100.00,,\n0,,context-switches:u,9,100.00,,\n"
    )
    table = metrics("-", input=text)
    assert (table["IPC"]["overall"], table["IPC"]["note"]) == (3, "from instructions:u")
    assert table["context-switches"]["overall"] is None and table["kernel_CPI"]["overall"] is None


def test_an_unknown_length_is_not_guessed(tmp_path):
    text = "8,,page-faults,1000,100.00,,\n2,,cs,1000,100.00,,\n"
    assert "duration_time" in metrics("-", input=text)["page_fault_rate"]["note"]
    assert overall(text, "--const=duration_time=4")["page_fault_rate"] == 2
    formulas = {"faults/sec": "[page-faults]", "ratio": "[page-faults]/[cs]", "sum": "[cs] + 1"}
    path = tmp_path / "m.json"
    path.write_text(json.dumps([{"name": n, "expression": e} for n, e in formulas.items()]))
    table = metrics("-", "--metrics-file", path, input=text)
    assert table["faults/sec"]["note"].startswith("per run") and table["sum"]["note"] == ""
    assert overall(text, "--metrics-file", path, "--const=duration_time=4") == {
        "faults/sec": 2,
        "ratio": 4,
        "sum": 3,
    }


@pytest.mark.parametrize("count", ["250.00,msec", "250000000,ns", "250000000,", "250,"])
def test_the_clocks_are_milliseconds_in_any_unit(count):
    text = f"{count},task-clock,250000000,100.00,,\n"
    flags = ["--define=task=[task-clock]", "--define=cpu=[cpu-clock]"]
    assert overall(text, *flags) == {"task": 250, "cpu": 250}


def test_a_cpu_on_which_nothing_ran_adds_nothing():
    text = "CPU0,<not counted>,,faults,0,100.00,,\nCPU1,20112,,faults,1000,100.00,,\n"
    assert overall(text, "-m", "page-faults") == {"page-faults": 20112}


def test_appended_runs_follow_each_other():
    row = metrics("-", "-m", "page-faults", input=CSV + CSV.replace("70,", "30,"))["page-faults"]
    assert (row["mean"], row["overall"]) == (50, 100)


def test_other_lines_are_counted():
    result = stackheat("metrics", "-", "-m", "page-faults", input="warning: a, b, c\n" + CSV)
    assert ":1: this is no count of `perf stat`; skipped 1 such line" in result.stderr
    assert result.stdout.split()[-2:] == ["70", "count"]


def test_other_commands_point_to_metrics():
    assert "'stackheat metrics' shows them" in stackheat("top", "-", input=CSV).stderr


def test_the_output_for_people_is_refused_with_advice():
    text = "\n Performance counter stats for 'true':\n\n     48      page-faults\n"
    assert "perf stat -x," in stackheat("metrics", "-", input=text, status=1).stderr


@pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")
@pytest.mark.parametrize("options", ["-x,", "-x; -I 50", "-j", "-j -I 50 --summary"])
def test_real_perf(tmp_path, options):
    path = tmp_path / "stat"
    command = ["perf", "stat", *options.split(), "-o", path, "-e", "page-faults,duration_time"]
    if subprocess.run([*command, "sleep", "0.12"], capture_output=True).returncode:
        pytest.skip("perf stat cannot count here")
    counts = re.findall(
        r'(\d+)(?:\.0+", "unit" : "", "event" : "|[,;]{2})page-faults', path.read_text()
    )
    data = json.loads(stackheat("metrics", path, "-m", "page-faults", "--json").stdout)
    total = int(counts[-1]) if "summary" in options else sum(map(int, counts))
    assert data["metrics"][0]["overall"] == total > 0
    assert data["seconds"] > 0.11 and data["warnings"] == []
