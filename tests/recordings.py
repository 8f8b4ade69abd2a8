"""Makes recordings of known contents, through the product's own writer."""

import random
import subprocess
from collections import Counter
from typing import NamedTuple

from harness import BUILD, assert_no_sanitizer_report

MS = 10**6
SECOND = 10**9
START = 1000 * SECOND
# Puts START at 2024-05-01T12:00:00Z.
WALL_OFFSET = 1714564800 * SECOND - START

NATIVE, UNNAMED, INLINED, KERNEL, JIT, GPU, PYTHON, RUBY, PHP, MARKER = range(10)
SAMPLES, COMPLETE, FRAMES, UNNAMED_FRAMES, LOST, SAMPLED_NS, UNSAMPLED_NS = range(7)
CPU_TYPES = (("cpu-time", "nanoseconds"), ("cpu-samples", "count"))


class Frame(NamedTuple):
    name: str
    kind: int = NATIVE
    file: str = ""
    line: int = 0
    binary: str = ""
    build_id: str = ""


class Thread(NamedTuple):
    pid: int
    process: str
    tid: int
    name: str


class Sample(NamedTuple):
    time: int
    thread: Thread
    frames: tuple
    labels: dict
    values: dict


APP = Thread(100, "app", 100, "app")


class Recording:
    """Times are given as offsets from START. `samples` is the truth to compare with."""

    def __init__(self, types=CPU_TYPES, wall_offset=WALL_OFFSET, **facts):
        self.script, self.samples, self.types = [], [], [name for name, _ in types]
        for name, unit in types:
            self.do("type", name, unit)
        for key, value in {"engine": "timer", **facts}.items():
            self.do("fact", key, value)
        self.do("start", START, wall_offset)

    def do(self, *fields):
        self.script.append("\t".join(map(str, fields)) + "\n")
        return self

    def add(self, offset, stack, thread=APP, labels=None, values=None):
        """`stack` is "a;b;c" or a list of frames. The default is one CPU sample of 1 ms."""
        frames = tuple(map(Frame, stack.split(";")) if isinstance(stack, str) else stack)
        if values is None:
            values = {"cpu-time": MS, "cpu-samples": 1}
            self.do("count", SAMPLES, 1).do("count", SAMPLED_NS, MS)
            self.do("count", COMPLETE, int(not frames or frames[0].name != "[truncated]"))
        self.samples.append(Sample(START + offset, thread, frames, labels or {}, values))
        self.do("thread", *thread)
        self.do("labels", *(part for label in (labels or {}).items() for part in label))
        for frame in frames:
            self.do("frame", *frame)
        pairs = (part for name, n in values.items() for part in (self.types.index(name), n))
        return self.do("sample", START + offset, *pairs)

    def flush(self, offset):
        return self.do("flush", START + offset)

    def finish(self, offset):
        return self.do("finish", START + offset)

    def run_writer(self, path, **options):
        with open(path, "wb") as file:
            result = subprocess.run(
                [BUILD / "tests/unit/write_recording"],
                input="".join(self.script).encode(errors="surrogateescape"),
                stdout=file,
                stderr=subprocess.PIPE,
                timeout=120,
                **options,
            )
        assert_no_sanitizer_report(result.stderr)
        return result

    def save(self, path):
        result = self.run_writer(path)
        assert result.returncode == 0, result.stderr
        return path


SUFFIXES = {INLINED: "_[i]", KERNEL: "_[k]", JIT: "_[j]", GPU: "_[g]"}


def shown(frame):
    return frame.name + SUFFIXES.get(frame.kind, "")


def fold(samples, value="cpu-samples"):
    """What `export -f folded` must make of them."""
    stacks = Counter()
    for sample in samples:
        stack = ";".join([sample.thread.process, *map(shown, sample.frames)])
        stacks[stack] += sample.values.get(value, 0)
    return Counter({stack: amount for stack, amount in stacks.items() if amount})


def random_recording(seed, seconds, per_block):
    """Recursion, many threads, labels, sparse values, unordered times; two blocks a second."""
    rng = random.Random(seed)
    kinds = [NATIVE, NATIVE, INLINED, KERNEL]
    frames = [
        Frame(f"f{n}", kinds[n % 4], f"src/{n % 7}.c", line, f"/lib/{n % 3}.so", f"ab0{n % 3}")
        for n in range(40)
        for line in (0, n + 1, 70000)
    ]
    threads = [Thread(10 + n % 3, f"p{n % 3}", 100 + n, f"t{n % 5}") for n in range(40)]
    stacks = {thread: [] for thread in threads}
    recording = Recording(command="synthetic")
    for now in range(SECOND // 2, seconds * SECOND + 1, SECOND // 2):
        for _ in range(per_block):
            thread = rng.choice(threads)
            stack = stacks[thread]
            del stack[rng.randrange(len(stack) + 1) :]
            stack += rng.choices(frames, k=rng.randrange(6))
            labels = rng.choice([None, {"span": str(rng.randrange(9)), "state": "blocked"}])
            values = rng.choice([None, None, None, {"cpu-time": rng.randrange(2**40)}])
            recording.add(max(0, now - rng.randrange(600 * MS)), stack, thread, labels, values)
        recording.flush(now)
    return recording.finish(seconds * SECOND)
