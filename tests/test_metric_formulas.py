"""The grammar of formulas, and what becomes of missing counters and divisions by zero."""

import pytest

from harness import stackheat
from metric_inputs import defines, metrics, overall, perf_stat

COUNTS = perf_stat(
    {"a": 10, "b": 4, "zero": 0, "page-faults": 7, "cpu/x.y,cmask=1/": 3, "T[0]": 1, "T[1]": 5},
    seconds=2,
)

VALUES = {
    "10-3-2": 5,
    "100/10/5": 2,
    "2+3*4": 14,
    "(2+3)*4": 20,
    "a/b": 2.5,
    "-a*-b + +1": 41,
    "a - -b": 14,
    "a % b": 2,
    "1e3 + .5 + 0x10 + 2.5E-1": 1016.75,
    "(a > b) + (a < b) + (a >= 10) + (a > = 11) + (b < = 4) + (a == 10) + (a != 10)": 4,
    "a > b & b > 5 | a > 1": 1,
    "a > b && !zero": 1,
    "0 | 1 ^ 1": 0,
    "1 if zero else 2 if a > 99 else 3": 3,
    "a + 1 if b else a - 1": 11,
    "min(a, b) + max(a, b, 12) + max(1 if a else 0, 0)": 17,
    "d_ratio(a, b) + d_ratio(a, zero)": 2.5,
    "[page-faults] + page\\-faults + [ FAULTS ]": 21,
    "cpu@x.y\\,cmask\\=1@ + [X.Y:c1]": 6,
    "has_event(a) + has_event([absent])": 1,
    "absent if has_event(absent) else a": 10,
    "a / zero if zero else b": 4,
    "zero & absent": 0,
    "first(absent, a, b)": 10,
    "sum(T,2) + avr(T,2) + T[1] + sum(a,16)": 24,
    "a / duration_time + DURATIONTIMEINMILLISECONDS": 2005,
    "#slots * #SMT_on + SOCKET_COUNT * #num_packages": 9,
    "TSC": 2 * 8 * 3e9,
    "source_count(UNC_CHA_CLOCKTICKS)": 56,
    "strcmp_cpuid_str(0x410fd493) + 2 * strcmp_cpuid_str(0x410fd490)": 2,
}
CONSTANTS = {
    "slots": 5,
    "THREADS_PER_CORE": 2,
    "SOCKET_COUNT": 2,
    "CORES_PER_SOCKET": 2,
    "CHAS_PER_SOCKET": 28,
    "system_tsc_freq": 3e9,
}


def test_values():
    arguments = defines(**{f"m{i}": formula for i, formula in enumerate(VALUES)})
    arguments += [f"--const={name}={number}" for name, number in CONSTANTS.items()]
    values = overall(COUNTS, *arguments, "--cpuid=0x00000000410fd491")
    assert dict(zip(VALUES, values.values(), strict=True)) == VALUES


def test_division_by_zero_is_undefined_and_spreads():
    formulas = {"d": "a/zero + 5", "e": "0/0", "f": "max(d, 1)", "g": "a % 0", "h": "1e308 * a"}
    table = metrics("-", *defines(**formulas, fine="zero/a"), input=COUNTS)
    for name in formulas:
        assert table[name]["overall"] is None and table[name]["mean"] is None
        assert table[name]["note"].startswith("undefined")
    assert table["fine"]["overall"] == 0
    assert "undefined" in stackheat("metrics", "-", "--define", "d=1/zero", input=COUNTS).stdout


def test_what_is_missing_takes_only_its_own_metrics():
    arguments = defines(
        lacks="a/[L1-misses]", user="lacks+1", constant="a/#slots", hyphen="page-faults", fine="a"
    )
    table = metrics("-", *arguments, input=COUNTS)
    assert [name for name, row in table.items() if row["overall"] is not None] == ["fine"]
    assert table["lacks"]["note"] == table["user"]["note"] == "no counter L1-misses"
    assert "--const 'slots=" in table["constant"]["note"]
    assert "[page-faults]" in table["hyphen"]["note"]


def test_metrics_use_each_other_in_any_order():
    arguments = ["--define", "x=[half a] + y", "--define", "half a = a/2", "--define", "y=IPC"]
    counts = perf_stat({"a": 10, "instructions": 6, "cpu-cycles": 2})
    assert overall(counts, *arguments) == {"x": 8, "half a": 5, "y": 3}


def test_a_metric_may_bear_its_counters_name():
    counts = perf_stat({"instructions": 6000, "cycles": 2000})
    arguments = defines(
        instructions="[instructions]/1000", raw="[instructions]", own="instructions"
    )
    assert overall(counts, *arguments, "-m", "instructions,raw,own,ipc") == {
        "instructions": 6,
        "raw": 6000,
        "own": 6,
        "IPC": 3,
    }


@pytest.mark.parametrize(
    "formulas, cycle",
    [
        ({"w": "x", "x": "y+1", "y": "[z]", "z": "2*x"}, ": x -> y -> z -> x\n"),
        ({"x": "x+1"}, ": x -> x\n"),
    ],
)
def test_a_cycle_is_named(formulas, cycle):
    assert cycle in stackheat("metrics", "-", *defines(**formulas), input=COUNTS, status=1).stderr


@pytest.mark.parametrize(
    "formula, column, cause",
    [
        ("a +", 6, "the formula ends"),
        ("(a + b", 9, "')'"),
        ("a b", 5, "expected an operator"),
        ("a * 1,5", 8, "decimals with a point"),
        ("1 + sqrt(a)", 7, "no function 'sqrt'"),
        ("a if b", 9, "'else'"),
        ("[a", 3, "has no ']'"),
        ("1.2.3", 3, "is no number"),
        ("a \N{MINUS SIGN} b", 5, "U+2212"),
        ("sum(a,0)", 9, "from 1 to 1024"),
        ("", 3, "the formula ends"),
        pytest.param("(" * 50000, 259, "over 256 deep", id="deep"),
        pytest.param("-" * 50000, 259, "over 256 deep", id="signs"),
    ],
)
def test_a_syntax_error_has_its_column(formula, column, cause):
    message = stackheat("metrics", "-", f"--define=m={formula}", input=COUNTS, status=2).stderr
    assert f"column {column}: " in message and cause in message
