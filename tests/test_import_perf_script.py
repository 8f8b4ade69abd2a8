"""`perf script` text, printed here with perf's own format strings, and by perf where it runs."""

import itertools
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from harness import folded, info, stackheat

COMMS = ["t", "Worker 1", "[ET_NET 0]", "dd", "gunicorn: worke", "kworker/0:1", "14 letters: ab"]
# Address, symbol, file, and the frame's name; from the leaf outwards.
FRAMES = [
    (0xFFFFFFFF81000010, "do_syscall_64", "[kernel.kallsyms]", "do_syscall_64_[k]"),
    (0x7F00, "ns::f(int, char (*)(long)) const", "/lib/a (deleted)", None),
    (0x1234, "operator+", "/opt/my app (2)/lib.so", None),
    (0xABC, "add", "/bin/app", None),
]


def print_sample(fields, comm, tid, call_graph):
    def frame(address, symbol, file, _):
        offset = "+0x1f" if "symoff" in fields else ""
        return f"{address:16x} {symbol}{offset}" + (f" ({file})" if "dso" in fields else "")

    ids = "".join(f"{tid:5} " for field in ("pid", "tid") if field in fields)
    parts = {
        "comm": f"{comm} " if call_graph else f"{comm:>16} ",
        "ids": f"{70:5}/{tid:<5} " if {"pid", "tid"} <= fields else ids,
        "cpu": "[003] ",
        "misc": "U     ",
        "time": f"{tid:5}.000250: ",
        "period": f"{250:10} ",
        "event": "cpu-clock:pppH: ",
    }
    header = "".join(text for field, text in parts.items() if field in fields or field == "ids")
    if call_graph:
        return header + "\n" + "".join(f"\t{frame(*entry)}\n" for entry in FRAMES) + "\n"
    return f"{header} {frame(*FRAMES[1])}\n"


def field_sets():
    """Every choice of the fields that must be told from each other, with the rest taking turns."""
    rests = itertools.cycle([{"dso"}, {"symoff", "dso", "pid"}, set(), {"cpu", "misc", "pid"}])
    for count in range(6):
        for chosen in itertools.combinations(["comm", "tid", "time", "period", "event"], count):
            rest = next(rests)
            yield set(chosen) | (rest if "tid" in chosen else rest - {"pid", "misc"})


@pytest.mark.parametrize("call_graph", [True, False])
@pytest.mark.parametrize("fields", field_sets(), ids=lambda fields: ",".join(sorted(fields)))
def test_any_fields(tmp_path, fields, call_graph):
    path = tmp_path / "perf.txt"
    tids = [7, 123, 4567, 45678, 1234567, 99, 100]
    text = "".join(
        print_sample(fields, *task, call_graph) for task in zip(COMMS, tids, strict=True)
    )
    path.write_text(text.rstrip("\n"))
    stack = [name or symbol for _, symbol, _, name in (FRAMES[::-1] if call_graph else FRAMES[1:2])]
    wanted = Counter(";".join([comm] * ("comm" in fields) + stack) for comm in COMMS)
    assert folded(path) == wanted

    found = info(path)
    assert [value["total"] for value in found["values"]] == [7, 1750][: 1 + ("period" in fields)]
    assert not found["warnings"]
    if "tid" in fields:
        assert sorted(thread["tid"] for thread in found["threads"]) == sorted(tids)


@pytest.mark.parametrize(
    "fields", ["", " {tid:5}", " {pid:5}/{tid:<5}", " {tid:5} {period:10}", "  cpu-clock:"]
)
def test_samples_without_a_time_or_a_frame_are_not_folded_stacks(tmp_path, fields):
    comms = [comm for comm in COMMS if comm != "dd"]  # Here it would pass for an address.
    lines = [f"{comm:>16}{fields} \n".format(pid=70, tid=4132, period=250) for comm in comms]
    assert read(tmp_path, "".join(lines)) == dict.fromkeys(comms, 1)


def test_an_indented_folded_stack_is_not_a_padded_name(tmp_path):
    assert read(tmp_path, f"{'main;a':>16} 12345\nmain;b 2\n") == {"main;a": 12345, "main;b": 2}


def read(tmp_path, text, *options):
    (tmp_path / "perf.txt").write_text(text)
    return folded(tmp_path / "perf.txt", *options)


def test_ids_that_are_not_padded(tmp_path):
    text = f"t 1 2.000001: 5 cycles:\n\t{16:16x} f (/a)\n\nWorker 1 22 2.000002: 5 cycles:\n"
    assert read(tmp_path, text) == {"t;f": 1, "Worker 1": 1}


def test_each_event_has_its_values(tmp_path):
    events = ["cycles:u", "task-clock:u", "cycles:k", "cpu/event=0x3c/pp", "sched:sched_wakeup"]
    read(tmp_path, "".join(f"app 100 1.0: 5 {event}:\n\t10 f (/a)\n\n" for event in events * 2))
    names = ["cycles:u", "task-clock", "cycles:k", "cpu/event=0x3c/", "sched:sched_wakeup"]
    wanted = []
    for name in names:
        unit = "nanoseconds" if name == "task-clock" else "count"
        wanted += [(f"{name}-samples", "count", 2), (name, unit, 10)]
    values = info(tmp_path / "perf.txt")["values"]
    assert [(value["name"], value["unit"], value["total"]) for value in values] == wanted


def test_payloads_side_records_and_odd_files(tmp_path):
    text = """\
# hostname : box
# event : name = sched:sched_switch, , id = { 1 }
app   100 [001]     5.000000: PERF_RECORD_MMAP2 100/100: [0x1000(0x1000) @ 0]: r-xp /bin/app
app   100 [001]     5.000001: sched:sched_switch: prev_comm=a 1.5: b: (c) ==> next_pid=0
\t            1000 run ([JIT app cache])
\t            2000 Lcom/A;::go (/tmp/perf-100.map)
\t            3000 gone+0x1 (deleted)
\t            4000 [unknown] (/lib/libz.so.1)
\t               0 [unknown] ([unknown])

app   100 [001]     5.000002: PERF_RECORD_LOST lost 12
:-1    -1 [001]     5.000003: sched:sched_switch: prev_comm=app
"""
    stack = "app;[unknown];[libz.so.1];gone;Lcom/A:::go_[j];run_[j]"
    assert read(tmp_path, text) == {stack: 1, ":-1": 1}
    found = info(tmp_path / "perf.txt")
    assert found["facts"]["host"] == "box"
    (warning,) = found["warnings"]
    assert "lost 12 samples" in warning


def test_source_lines_and_inlined_frames(tmp_path):
    text = """\
app   100     5.000001:          1 cycles:
\t            113f inner+0x5f
  inner.h:655 (inlined)
\t            113f middle+0x5f (inlined)
\t            113f main+0x5f (/bin/app)
  app.c:8 (discriminator 2)
\t           27249 start+0x79 (/lib/libc.so.6)
  libc.so.6[27249]
"""
    stack = "app;start;main (app.c:8);middle_[i];inner (inner.h:655)_[i]"
    assert read(tmp_path, text, "--lines") == {stack: 1}
    assert not info(tmp_path / "perf.txt")["warnings"]


def test_frames_of_a_broken_header_join_no_other_sample(tmp_path):
    sample = "app 100 5.1: cycles:\n\t10 f (/a)\n\n"
    assert read(tmp_path, sample + "app 10\n\t20 g (/a)\n\n" + sample) == {"app;f": 2}
    (warning,) = info(tmp_path / "perf.txt")["warnings"]
    assert "perf.txt:4: " in warning and "skipped 2 " in warning


@pytest.mark.parametrize("recorded", [["-g"], []])
def test_output_of_the_real_perf(tmp_path, recorded):
    data, program = tmp_path / "perf.data", [sys.executable, "-c", "sum(range(5_000_000))"]
    record = ["perf", "record", "-N", "-e", "cpu-clock:u", "-c", "1000000", *recorded, "-o", data]
    if not shutil.which("perf") or subprocess.run(record + program, capture_output=True).returncode:
        pytest.skip("perf cannot record here")

    def script(*options):
        return subprocess.check_output(["perf", "script", "-i", data, *options], text=True)

    count = len(script("-F", "time").split())
    results = [
        stackheat("export", "-", "-f", "folded", input=script(*options.split()))
        for options in (
            "--header --ns --show-task-events",
            "-F +pid,+misc,+flags",
            "-F comm,ip,sym,dso",
            "-F comm,period,event,ip,sym,symoff,dso",
        )
    ]
    assert {(result.stdout, result.stderr) for result in results} == {(results[0].stdout, "")}
    assert sum(int(line.split()[-1]) for line in results[0].stdout.splitlines()) == count > 0
