"""Writes perf.data by hand, for what the perf and the processor at hand cannot make."""

import struct

IP, TID, TIME, CALLCHAIN, PERIOD = 1, 2, 4, 0x20, 0x100
BRANCH_STACK, IDENTIFIER = 0x800, 0x10000
USUAL = IP | TID | TIME | CALLCHAIN | PERIOD | IDENTIFIER
KERNEL, USER = 1, 2
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
BUILD_IDS, RELEASE, MACHINE, CLOCK = 2, 4, 6, 29


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def string(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


ROUND = record(68)


def attr(sample_type=USUAL, branch_type=0):
    """Of cpu-clock."""
    sample_id_all = 1 << 18
    head = struct.pack("<II", 1, 128) + words(0, 1, sample_type, 0, sample_id_all)
    return (head + words(0, 0, 0, branch_type)).ljust(128, b"\0")


CPU_CLOCK = attr()


def side(kind, body, time, pid=7, misc=USER):
    return record(kind, body + struct.pack("<IIQQ", pid, pid, time, 1), misc)


def comm(name, time=0, pid=7, is_exec=False):
    return side(3, struct.pack("<II", pid, pid) + padded(name), time, pid, is_exec << 13)


def fork(pid, parent, time=0, made_up=False):
    body = struct.pack("<IIIIQ", pid, parent, pid, parent, time)
    return side(7, body, time, pid, made_up << 13)


def thread(kind, pid, tid, time):
    """`kind` is 7 for its start and 4 for its end."""
    return side(kind, struct.pack("<IIIIQ", pid, pid, tid, pid, time), time, pid)


def mapping(path, start=0x1000, time=0, offset=0, size=0x1000, pid=7, mode=USER):
    body = struct.pack("<II", pid, pid) + words(start, size, offset) + padded(path)
    return side(1, body, time, pid, mode)


def sample(time, *chain, pid=7, after=b""):
    """`chain` is from the leaf outwards, and in user code unless it says otherwise."""
    chain = chain if chain[0] == IN_KERNEL else (IN_USER, *chain)
    head = words(1, chain[1], pid << 32 | pid, time, 1)
    return record(9, head + words(len(chain), *chain) + after, USER)


def build_id(path, digits):
    return record(67, bytes(4) + bytes.fromhex(digits).ljust(24, b"\0") + padded(path), USER)


def pipe_form(records, attrs=(CPU_CLOCK,), features=None):
    """The events have the ids 1, 2, ..."""
    head = [record(64, each + words(number)) for number, each in enumerate(attrs, 1)]
    head += [record(80, words(number) + body) for number, body in (features or {}).items()]
    return b"PERFILE2" + words(16) + b"".join(head + records)


def file_form(records, features):
    data, start = b"".join(records), 104 + 8 + 144
    head = words(104, 144, 112, 144, start, len(data), 0, 0, sum(1 << n for n in features), 0, 0, 0)
    table, bodies = b"", b""
    for _, body in sorted(features.items()):
        table += words(start + len(data) + 16 * len(features) + len(bodies), len(body))
        bodies += body
    return b"PERFILE2" + head + words(1) + CPU_CLOCK + words(104, 8) + data + table + bodies
