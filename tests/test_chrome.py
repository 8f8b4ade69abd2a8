"""Chrome traces, read and written."""

import json
import random
from collections import Counter, defaultdict

import pytest

from harness import folded, info, stackheat
from recordings import MS, START, Recording, Thread, random_recording


@pytest.fixture
def save(tmp_path):
    def write(content):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "trace.json").write_bytes(text.encode(errors="surrogateescape"))
        return tmp_path / "trace.json"

    return write


def random_calls(rng, stack, start, end, truth):
    """Events for calls that fill parts of [start, end), often sharing a caller's start or end."""
    events, name = [], f"f{len(stack)}.{start}"
    if rng.random() < 0.5:
        events += [{"ph": "X", "name": name, "ts": start, "dur": end - start}]
    else:
        events += [{"ph": "B", "name": name, "ts": start}, {"ph": "E", "name": name, "ts": end}]
    stack, left = [*stack, name], end - start
    cuts = sorted({start, end, *(rng.randint(start, end) for _ in range(3))})
    for low, high in zip(cuts, cuts[1:], strict=False):
        if high - low < end - start and rng.random() < 0.7:
            events += random_calls(rng, stack, low, high, truth)
            left -= high - low
    truth[";".join(stack)] += left * 1000
    return events


@pytest.mark.parametrize("seed", range(5))
def test_unordered_unterminated_with_ties_and_string_ids(save, seed):
    rng, truth, events = random.Random(seed), Counter(), []
    for tid in (1, 1.1, "1.0x55d0", "queue"):
        events += [
            {"pid": "GPU 0", "tid": tid, **event}
            for event in random_calls(rng, ["GPU 0"], 0, 200, truth)
        ]
    rng.shuffle(events)
    path = save('{"other": [{"ph": "]"}], "traceEvents": ' + json.dumps(events)[:-1] + ",\n")
    assert folded(path) == +truth
    assert not info(path)["warnings"]


def test_as_rocprof_writes(save):
    call = {"ph": "X", "pid": 2, "tid": "77", "name": "hipMemcpy", "args": {"BeginNs": "1"}}
    events = [
        {},
        {**call, "ts": "1700000000000010", "dur": "5"},
        {"ph": "s", "pid": 2, "tid": 77, "ts": 1, "name": "dep", "id": 2**64 - 1},
        {"args": {"name": "CPU HIP API"}, "ph": "M", "pid": 2, "name": "process_name"},
    ]
    path = save({"traceEvents": events, "otherData": {"version": "4.1"}})
    assert folded(path, "--thread", "77") == {"CPU HIP API;hipMemcpy": 5000}
    assert not info(path)["warnings"]


def test_a_range_of_time_takes_its_part_of_a_slice(save):
    path = save([{"ph": "X", "pid": "app", "name": "long", "ts": 0, "dur": 1000}])
    assert folded(path, "--from=250us", "--to=350us") == {"app;long": 100_000}


def test_overlap_is_no_call_but_rounding_is(save):
    slices = [("a", 0, 100), ("late", 90, 11), ("b", 200, 100), ("overlap", 250, 100)]
    path = save([{"ph": "X", "name": name, "ts": ts, "dur": dur} for name, ts, dur in slices])
    assert folded(path) == {"a": 90_000, "a;late": 10_000, "b": 100_000, "overlap": 100_000}


def test_malformed_events_make_one_warning(save):
    good = '{"ph":"X","name":"caf\udce9\t","ts":%d,"dur":1},\n'
    bad = ['{"ph":"X","name":"cut\n', '{"ph":"X","ts":1,\n', '{"ph":"X","ts":1e99,"dur":1},\n']
    path = save("[\n" + "".join(good % n + line for n, line in enumerate(bad)) + '{"ph":"X","ts')
    assert folded(path) == {"caf\ufffd\t": 3000}
    (warning,) = info(path)["warnings"]
    assert "trace.json:3: " in warning and "skipped 4 " in warning


def test_members_are_found_whatever_stands_around_them(save):
    event = r"""{ "args": {"name": "x", "ts": [1, "}"], "v": NaN}, "ph" : "X", "ts": 1e1,
        "name": "a\"\u00e9,:}", "dur": 2.5, "pid": null, "tid": 3.0 }"""
    assert folded(save(f"[{event}]"), "--thread", "3") == {'a"\u00e9,:}': 2500}


def exported(path):
    return json.loads(stackheat("export", path, "-f", "chrome").stdout)["traceEvents"]


def test_neighbouring_samples_share_their_callers(tmp_path):
    recording = Recording()
    for offset, stack in [
        (0, "main;a"),
        (MS + 9000, "main;a"),
        (2 * MS, "main;b"),
        (9 * MS, "main"),
    ]:
        recording.add(offset, stack, Thread(5, "app", 6, "worker"))
    events = exported(recording.finish(10 * MS).save(tmp_path / "a.heat"))
    slices = [(e["name"], e["ts"] - START // 1000, e["dur"]) for e in events if e["ph"] == "X"]
    assert slices == [("main", 0, 3000), ("a", 0, 2000), ("b", 2000, 1000), ("main", 9000, 1000)]
    assert [(e["name"], e["pid"], e["tid"], e["args"]) for e in events[1:3]] == [
        ("process_name", 5, 6, {"name": "app"}),
        ("thread_name", 5, 6, {"name": "worker"}),
    ]


def test_slices_never_overlap_in_part(tmp_path):
    """Perfetto would drop them."""
    ends = defaultdict(list)
    events = exported(random_recording(1, 2, 300).save(tmp_path / "a.heat"))
    for event in (event for event in events if event["ph"] == "X"):
        open_ends, end = ends[event["pid"], event["tid"]], event["ts"] + event["dur"]
        while open_ends and open_ends[-1] <= event["ts"]:
            open_ends.pop()
        assert isinstance(end, int) and event["dur"] > 0 and end <= min(open_ends, default=end)
        open_ends.append(end)
    assert len(ends) == 40
