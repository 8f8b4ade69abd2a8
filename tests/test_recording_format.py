"""The writer and the reader of recordings, against docs/format.md."""

import gzip
import json
import random
import resource
from collections import Counter

import pytest
import xxhash
import zstandard

import heat_reader
from harness import ROOT, folded, info, stackheat
from heat_reader import END_MARK, HEADER, MAGIC, STARTS_SEGMENT
from recordings import (
    CPU_TYPES,
    MS,
    SAMPLES,
    SECOND,
    WALL_OFFSET,
    Frame,
    Recording,
    fold,
    random_recording,
)

UNFINISHED = "the recorder did not finish"


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """(the truth, the file's bytes): three segments."""
    recording = random_recording(seed=1, seconds=70, per_block=12)
    return recording, recording.save(tmp_path_factory.mktemp("run") / "a.heat").read_bytes()


def read_bytes(data, *options):
    """(folded stacks, warnings), through a pipe."""
    result = stackheat("export", "-", "-f", "folded", *options, input=data, text=False)
    lines = (line.rpartition(" ") for line in result.stdout.decode().splitlines())
    return Counter({stack: int(count) for stack, _, count in lines}), result.stderr.decode()


def refusal(data):
    return stackheat("info", "-", input=data, text=False, status=1).stderr.decode()


def samples_in_blocks(long_run, keep):
    recording, data = long_run
    offsets = heat_reader.read(data).sample_blocks
    return [sample for sample, at in zip(recording.samples, offsets, strict=True) if keep(at)]


def varint(number):
    number %= 2**64
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def sized(data):
    return varint(len(data)) + data


def raw_section(name, rows, *columns):
    """A column is (encoding, its bytes)."""
    body = varint(rows) + b"".join(bytes([encoding]) + sized(cells) for encoding, cells in columns)
    number = name if isinstance(name, int) else list(heat_reader.SECTIONS).index(name)
    return varint(number) + sized(body)


def section(name, *rows):
    columns = [
        (4, b"".join(map(sized, cells)))
        if isinstance(cells[0], bytes)
        else (1, b"".join(map(varint, cells)))
        for cells in zip(*rows, strict=True)
    ]
    return raw_section(name, len(rows), *columns)


def header(
    packed, unpacked_size, flags=STARTS_SEGMENT | END_MARK, version=1, features=0, size=None
):
    size = len(packed) if size is None else size
    fields = (version, flags, features, 0, size, 0, 9, unpacked_size)
    head = HEADER.pack(MAGIC, *fields, xxhash.xxh32_intdigest(packed), 0)[:48]
    return head + xxhash.xxh32_intdigest(head).to_bytes(4, "little")


def block(payload, **fields):
    """A recording of one block."""
    packer = zstandard.ZstdCompressor(level=1).compressobj()
    packed = packer.compress(payload) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    return header(packed, len(payload), **fields) + packed


ONE_FRAME = (
    section("value types", (b"cpu-samples", b"count"))
    + section("strings", (b"leaf",))
    + section("functions", (1, 0, 0, 0))
    + section("frames", (1, 0))
)
ONE_VALUE = section("values", (0, 7))
ONE_SAMPLE = ONE_FRAME + section("stacks", (1, 1)) + ONE_VALUE + section("samples", (5, 0, 1, 0, 1))


def test_the_second_reader_finds_exactly_what_was_written(long_run):
    recording, data = long_run
    contents = heat_reader.read(data)
    assert contents.samples == recording.samples
    assert contents.value_types == list(CPU_TYPES)
    assert contents.facts == {"engine": "timer", "command": "synthetic"}
    assert contents.wall_offsets == [WALL_OFFSET] * 3
    assert contents.quality[SAMPLES] == fold(recording.samples).total()
    blocks = list(heat_reader.blocks(data))
    assert [b.sequence for b in blocks] == list(range(len(blocks)))
    assert [b.offset for b in blocks if b.flags & END_MARK] == [blocks[-1].offset]


@pytest.mark.parametrize("value", ["cpu-time", "cpu-samples"])
def test_the_product_reads_what_was_written(long_run, value):
    recording, data = long_run
    expected = (fold(recording.samples, value), "")
    assert read_bytes(data, "--value", value) == expected
    assert read_bytes(gzip.compress(data), "--value", value) == expected


def test_a_recording_of_version_1_stays_readable():
    path = ROOT / "tests/data/version-1.heat"
    result = stackheat("export", path, "-f", "folded", "--value=cpu-time", "--lines", "--by=thread")
    assert result.stdout == path.with_suffix(".folded").read_text()
    expected = json.loads(path.with_suffix(".json").read_text())
    assert {key: info(path)[key] for key in expected} == expected
    assert folded(path, "--label", "span id=7") == {"server;main;serve;read_[k]": 1}
    assert len(heat_reader.read(path.read_bytes()).samples) == 9


def test_a_real_recording_of_version_1_with_every_kind_of_item_stays_readable():
    path = ROOT / "tests/data/version-1-full.heat"
    items = heat_reader.read(path.read_bytes()).items
    assert {item.kind for item in items} == set(heat_reader.ITEMS)
    assert {value["name"]: value["total"] for value in info(path)["values"]} == {
        "cpu-time": 612587305,
        "cpu-samples": 150,
        "wall-time": 2437640037,
        "gpu-time": 8428696,
        "gpu-idle-time": 253590257,
        "alloc-samples": 1232772,
        "alloc-size": 102597360,
        "heap-live-samples": 4647,
        "heap-live-size": 41273068,
    }
    arrays = folded(path, "--value", "alloc-samples", "--label", "allocation class=Array")
    assert arrays.most_common(1)[0][0].endswith(";block in lists (/tmp/demo/known.rb)_[rb]")
    assert "\nspin,7,7649893," in stackheat("gpu", path, "--csv").stdout
    assert "page-faults" in stackheat("gpu", path, "--table", "launches", "--csv").stdout
    assert "\ncpus_used,0.84916" in stackheat("metrics", path, "--csv").stdout
    events = json.loads(stackheat("export", path, "-f", "chrome").stdout)["traceEvents"]
    named = {item.name for item in items if item.kind in ("range", "mark", "gpu call")}
    assert named <= {event["name"] for event in events}


def test_a_segment_stands_alone(long_run):
    _, data = long_run
    starts = [b.offset for b in heat_reader.blocks(data) if b.flags & STARTS_SEGMENT]
    expected = fold(samples_in_blocks(long_run, lambda at: at >= starts[2]))
    assert read_bytes(data[starts[2] :]) == (expected, "")


def test_value_types_and_late_facts_need_no_sample(tmp_path):
    recording = Recording(state="early").flush(SECOND).do("type", "page-faults", "count")
    recording.do("fact", "state", "late").do("warn", "no kernel frames").finish(2 * SECOND)
    summary = info(recording.save(tmp_path / "a.heat"))
    assert [value["name"] for value in summary["values"]] == [*dict(CPU_TYPES), "page-faults"]
    assert summary["facts"]["state"] == "late"
    assert (summary["warnings"], summary["duration_ns"]) == (["no kernel frames"], 2 * SECOND)


def test_large_tables_end_a_segment_and_large_blocks_are_split(tmp_path):
    recording = Recording()
    for number in range(60):
        recording.add(number, f"main;{number}" + "x" * 60000)
    path = recording.finish(SECOND).save(tmp_path / "a.heat")
    blocks = list(heat_reader.blocks(path.read_bytes()))
    assert sum(b.flags & STARTS_SEGMENT for b in blocks) == 4
    assert max(b.unpacked_size for b in blocks) < 1.1 * 2**20
    assert folded(path) == fold(recording.samples)


def test_extreme_stacks_names_and_amounts(tmp_path):
    recording = Recording().add(0, [Frame(f"f{n % 3}") for n in range(30000)])
    recording.add(1, [Frame("x" * 70000)]).add(2, "negative", values={"cpu-samples": -(2**53)})
    assert folded(recording.finish(3).save(tmp_path / "a.heat")) == {
        "app" + ";f0;f1;f2" * 10000: 1,
        "app;" + "x" * 65536: 1,
        "app;negative": -(2**53),
    }


def test_a_full_disk_leaves_a_file_that_opens(long_run, tmp_path):
    recording, data = long_run
    whole = list(heat_reader.blocks(data))[20].end

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (whole + 70, whole + 70))

    result = recording.run_writer(tmp_path / "a.heat", preexec_fn=fill_disk)
    assert (result.returncode, result.stderr) == (
        1,
        b"cannot write the recording: File too large\n",
    )
    stacks, warnings = read_bytes((tmp_path / "a.heat").read_bytes())
    assert stacks == fold(samples_in_blocks(long_run, lambda at: at < whole))
    assert UNFINISHED in warnings and "damaged" not in warnings


def test_a_file_that_takes_nothing_fails_at_the_start():
    result = Recording().run_writer("/dev/full")
    assert (result.returncode, b"No space left" in result.stderr) == (1, True)


@pytest.mark.parametrize("into_block", [0, 3, 51, 52, 60])
def test_a_cut_file_keeps_its_whole_blocks(long_run, into_block):
    _, data = long_run
    whole = list(heat_reader.blocks(data))[70].end
    stacks, warnings = read_bytes(data[: whole + into_block])
    assert stacks == fold(samples_in_blocks(long_run, lambda at: at < whole))
    assert warnings.count("\n") == 1 and UNFINISHED in warnings


def test_damage_loses_only_the_rest_of_its_segment(long_run):
    recording, data = long_run
    blocks, rng = list(heat_reader.blocks(data)), random.Random(2)
    offsets = heat_reader.read(data).sample_blocks
    starts = [b.offset for b in blocks if b.flags & STARTS_SEGMENT] + [len(data)]
    for _ in range(40):
        hit = rng.choice(blocks[1:])
        at = rng.randrange(hit.offset + 1, rng.choice([hit.offset + HEADER.size, hit.end]) - 1)
        damaged = rng.choice(
            [
                data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :],
                data[:at] + rng.randbytes(rng.randrange(4, 99)) + data[at:],
                data[:at] + data[hit.end :],
                data[: hit.offset] + data[hit.end :],
            ]
        )
        resumes = min(start for start in starts if start > hit.offset)
        pairs = zip(recording.samples, offsets, strict=True)
        stacks, warnings = read_bytes(damaged)
        assert stacks == fold(s for s, offset in pairs if not hit.offset <= offset < resumes)
        assert f"damaged at byte {hit.offset}:" in warnings or hit is blocks[-1]


def test_recordings_join_even_after_a_torn_one(long_run):
    recording, data = long_run
    assert read_bytes(data + data) == (fold(recording.samples * 2), "")
    whole = list(heat_reader.blocks(data))[9].end
    early = samples_in_blocks(long_run, lambda at: at < whole)
    for torn in (0, 20, 60):
        stacks, warnings = read_bytes(data[: whole + torn] + data)
        assert stacks == fold(early + recording.samples)
        assert UNFINISHED in warnings


def test_recordings_of_different_boots_share_the_wall_clock(tmp_path):
    Recording().add(0, "early").finish(SECOND).save(tmp_path / "1.heat")
    later = Recording(wall_offset=WALL_OFFSET + 3600 * SECOND)
    later.add(5 * MS, "late").finish(SECOND).save(tmp_path / "2.heat")
    assert info(tmp_path)["duration_ns"] == 3601 * SECOND
    assert folded(tmp_path, "--from", "2024-05-01T13:00:00Z") == {"app;late": 1}


def test_what_is_newer_is_refused_by_its_number(long_run):
    _, data = long_run
    assert "format version 2 (or is damaged)" in refusal(data[:8] + b"\2" + data[9:])
    assert "format version 3, and" in refusal(data + block(ONE_SAMPLE, version=3))
    assert "needs feature 4 " in refusal(block(ONE_SAMPLE, features=16))
    assert "nothing in it can be read" in refusal(data[:30])


def test_unknown_sections_columns_flags_and_kinds_are_passed_over():
    payload = (
        section("samples", (5, 0, 1, 0, 1, 0, b"a later column"))
        + section(99, (1, 2))
        + section("quality", (50, 1))
        + ONE_FRAME.replace(section("functions", (1, 0, 0, 0)), section("functions", (1, 0, 0, 77)))
        + section("stacks", (1, 1))
        + ONE_VALUE
    )
    assert read_bytes(block(payload, flags=0x83)) == ({"leaf": 7}, "")


MALFORMED = {
    "own parent": ONE_FRAME + section("stacks", (0, 1)),
    "parent before 0": ONE_FRAME + section("stacks", (2, 1)),
    "unknown frame": ONE_FRAME + section("stacks", (1, 2)),
    "unknown stack": ONE_FRAME + ONE_VALUE + section("samples", (5, 0, 1, 0, 1)),
    "unknown value type": ONE_VALUE + section("samples", (5, 0, 0, 0, 1)),
    "too few values": ONE_FRAME + ONE_VALUE + section("samples", (5, 0, 0, 0, 2)),
    "too few labels": section("label sets", (1,)),
    "time out of range": section("samples", (2**63, 0, 0, 0, 0)),
    "section twice": ONE_VALUE + ONE_VALUE,
    "rows without cells": raw_section("strings", 2**60, (4, b"")),
    "numbers for text": section("strings", (1,)),
    "missing column": section("frames", (0,)),
    "text too long": section("strings", (bytes(65537),)),
    "cut section": ONE_SAMPLE[:-1],
}


@pytest.mark.parametrize("fault", MALFORMED)
def test_a_malformed_block_is_skipped(fault):
    good = block(ONE_SAMPLE)
    stacks, warnings = read_bytes(good + block(MALFORMED[fault]) + good)
    assert stacks == {"leaf": 14}
    assert f"damaged at byte {len(good)}:" in warnings


def test_payloads_mutated_under_good_checksums_never_crash():
    rng = random.Random(3)
    first_blocks = heat_reader.payloads((ROOT / "tests/data/version-1.heat").read_bytes())
    original = b"".join(payload for _, payload in list(first_blocks)[:2])
    assert read_bytes(block(original))[1].count("damaged") == 0
    for _ in range(6):
        data = b""
        for _ in range(200):
            payload = bytearray(original)
            for _ in range(rng.randrange(1, 4)):
                payload[rng.randrange(len(payload))] = rng.choice([0, 1, 255, rng.randrange(256)])
            data += block(bytes(payload))
        result = stackheat("top", "-", "--json", "--lines", "--by=thread", input=data, text=False)
        assert any("damaged" in warning for warning in json.loads(result.stdout)["warnings"])


def test_a_small_file_of_huge_stacks_is_refused():
    depth = 100_000
    ones, zeros, rising = (1, b"\1" * depth), (1, bytes(depth)), (3, b"\2" * depth)
    chain = raw_section("stacks", depth, ones, ones)
    samples = raw_section("samples", depth, zeros, zeros, rising, zeros, zeros)
    assert "more than the limit" in refusal(block(ONE_FRAME + chain + samples))


def test_a_small_file_of_very_many_sums_is_refused():
    side = 400
    types = section("value types", *((b"%d" % number, b"count") for number in range(256)))
    threads = section("threads", *((0, tid, 0) for tid in range(1, side + 1)))
    stacks = section("stacks", *[(1, 0)] * side)
    zeros = (1, bytes(side * side))
    each_thread = (1, b"".join(varint(number) * side for number in range(side)))
    each_stack = (1, b"".join(map(varint, range(side))) * side)
    samples = raw_section("samples", side * side, zeros, each_thread, each_stack, zeros, zeros)
    assert "more than the limit" in refusal(block(types + threads + stacks + samples))


def test_a_small_file_of_huge_names_is_refused():
    def names(first):
        return section(
            "strings", *(((b"%d" % number).ljust(65536),) for number in range(first, first + 250))
        )

    assert "more than the limit" in refusal(b"".join(block(names(250 * n)) for n in range(20)))


def test_overlapping_blocks_do_not_take_quadratic_time():
    # Checking each claim in full would hash 1.6 TB.
    claims = header(b"", 0, size=8 << 20) * 400_000
    stacks, warnings = read_bytes(block(ONE_SAMPLE) + claims)
    assert stacks == {"leaf": 7} and "damaged" in warnings
