"""pprof, read and written, against protoc and `go tool pprof`."""

import gzip
import random
import re
import subprocess

import pytest

from harness import ROOT, folded, info, stackheat
from recordings import INLINED, KERNEL, MS, Frame, Recording, Thread

PROFILE = """
sample_type {type: 1 unit: 2} sample_type {type: 3 unit: 4}
sample {location_id: [1, 900000000000] value: [1, -4096] label {key: 9 str: 10}}
sample {location_id: [2, 900000000000] value: [2, 9007199254740000] label {key: 4 num: 512}}
sample {value: [4, 0]}
mapping {id: 7 memory_start: 0x400000 file_offset: 0x1000 filename: 8}
location {id: 1 line {function_id: 2 line: 3} line {function_id: 3 line: 20}}
location {id: 2 mapping_id: 7 address: 0x400abc}
location {id: 900000000000 line {function_id: 1 line: 9}}
function {id: 1 name: 5 filename: 11} function {id: 2 name: 6} function {id: 3 system_name: 7}
string_table: ["", "objects", "count", "space", "bytes", "main", "inner", "outer", "/lib/libz.so",
               "route", "/cart", "main.go"]
time_nanos: 1714564800000000000 duration_nanos: 2000000000 default_sample_type: 3
later_32: 1 later_64: 2
"""


def protoc(direction, content):
    command = ["protoc", f"--{direction}=Profile", f"-I{ROOT / 'tests'}", "profile.proto"]
    return subprocess.run(command, input=content, capture_output=True, check=True).stdout


def go_pprof(*arguments):
    result = subprocess.run(["go", "tool", "pprof", *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.fixture
def encoded(tmp_path):
    (tmp_path / "in.pb").write_bytes(protoc("encode", PROFILE.encode()))
    return tmp_path / "in.pb"


def test_what_protoc_encodes(encoded):
    found = info(encoded)
    assert [(value["name"], value["unit"], value["total"]) for value in found["values"]] == [
        ("space", "bytes", 9007199254740000 - 4096),
        ("objects", "count", 7),
    ]
    assert found["duration_ns"] == 2 * 10**9
    assert folded(encoded, "--label", "route=/cart", "--lines") == {
        "main (main.go:9);outer:20;inner:3_[i]": -4096
    }
    assert folded(encoded, "--label", "bytes=512", "--value", "objects") == {
        "main;libz.so+0x1abc": 2
    }


def test_signed_values_are_as_pprof_shows_them(encoded, tmp_path):
    stackheat("export", encoded, "-o", tmp_path / "out.pb.gz")
    raw = go_pprof("-raw", tmp_path / "out.pb.gz")
    assert "space/bytes[dflt] objects/count" in raw
    values = [("-4096", "1"), ("9007199254740000", "2"), ("0", "4")]
    assert re.findall(r"^ *(-?\d+) +(\d+):", raw, re.MULTILINE) == values


def test_damage_is_an_error_and_never_a_crash(encoded):
    whole, rng = encoded.read_bytes(), random.Random(1)
    assert (
        "damaged" in stackheat("top", "-", input=whole[:90], text=False, status=1).stderr.decode()
    )
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.randrange(256)
        assert stackheat("top", "-", input=damaged, text=False, status=None).returncode in (0, 1)


@pytest.fixture
def exported(tmp_path):
    app = {"binary": "/bin/app", "build_id": "abcd"}
    frames = [
        Frame("start", binary="/lib/libc.so.6"),
        Frame("main", file="main.c", line=12, **app),
        Frame("std::sort<int>", INLINED, "algo.h", 7, **app),
        Frame("<fault>\udcff" + "x" * 20000, KERNEL),
    ]
    recording = Recording()
    for depth in (4, 3, 3):
        recording.add(MS, frames[:depth], Thread(5, "app", 6, "worker"), {"span": "9"})
    path = recording.finish(50 * MS).save(tmp_path / "a.heat")
    stackheat("export", path, "-f", "pprof", "-o", tmp_path / "out")
    return tmp_path / "out"


def test_protoc_decodes_the_export(exported):
    text = protoc("decode", gzip.decompress(exported.read_bytes())).decode()
    assert re.findall(r"value: (\d+)", text) == ["1000000", "1", "2000000", "2"]
    assert "time_nanos: 1714564800000000000" in text and "x" * 20000 in text


def test_pprof_reads_the_export(exported):
    top = go_pprof("-top", "-lines", exported)
    assert "File: app\nBuild ID: abcd\n" in top and "Type: cpu-time" in top
    assert "of 3ms total" in top
    assert re.search(r"2ms .* 3ms +100% +std::sort<int> algo.h:7 \(inline\)", top)
    tags = re.findall(r"(\S.*): Total 3.0ms\n.*: (.*)", go_pprof("-tags", exported))
    assert dict(tags) == {
        "pid": "5",
        "process name": "app",
        "span": "9",
        "thread id": "6",
        "thread name": "worker",
    }
