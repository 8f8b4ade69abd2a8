"""Makes recordings of GPU work whose every time is known."""

import csv
import io
from typing import NamedTuple

from harness import stackheat
from heat_reader import ITEMS
from recordings import APP, CPU_TYPES, GPU, START, Frame, Recording, Thread

KERNEL, COPY, FILL, MAP, BARRIER = range(5)
DEPENDS, APPENDED, NO_STAGES, NO_TIMES = 1, 2, 4, 8
TYPES = (*CPU_TYPES, ("wall-time", "nanoseconds"), ("gpu-time", "nanoseconds"))
NOBODY = Thread(0, "", 0, "")


class Command(NamedTuple):
    name: str
    call: int
    queued: int
    submitted: int
    begin: int
    end: int
    thread: Thread
    device: int
    flags: int
    stack: str
    id: int


class GpuRecording(Recording):
    """Times are offsets from START. `commands` is the truth to compare with."""

    def __init__(self, **facts):
        super().__init__(TYPES, **facts)
        self.commands, self.next_id, self.next_index = [], 1, 0

    def item(self, kind, time, duration, *fields, thread=NOBODY, labels=(), frames=()):
        self.do("thread", *thread).do("labels", *labels)
        for frame in frames:
            self.do("frame", *frame)
        return self.do("item", list(ITEMS).index(kind), START + time, duration, *fields)

    def device(self, number, name, error):
        return self.item("gpu device", 0, 0, number, name, "OpenCL", error)

    def call(self, name, start, end, thread=APP, status=0):
        self.next_id += 1
        return self.item(
            "gpu call", start, end - start, self.next_id - 1, name, status, thread=thread
        )

    def launch(self, name, times, *, thread=APP, stack="main", kind=KERNEL, **more):
        """`times` are those of the call, queued, submitted, begin and end. With `again`, it is a
        further command of the last call."""
        call, queued, submitted, begin, end = times
        device, flags = more.get("device", 0), more.get("flags", 0)
        if not more.get("again"):
            self.call("enqueue", call, queued + 1, thread)
        self.commands.append(Command(name, *times, thread, device, flags, stack, self.next_id - 1))
        self.item(
            "gpu command", begin, end - begin, self.next_id - 1, self.next_index, name, kind, flags,
            device, more.get("queue", 0), queued - call, submitted - queued, begin - submitted,
            more.get("bytes", 0), *more.get("grid", (0, 0, 0)), *more.get("group", (0, 0, 0)),
            thread=thread, labels=("gpu", device),
            frames=[*map(Frame, stack.split(";")), Frame(name, GPU)],
        )  # fmt: skip
        self.next_index += kind == KERNEL
        return self

    def run(self, name, begin, end, **more):
        """A command that begins as soon as it is launched."""
        return self.launch(name, (begin, begin, begin, begin, end), **more)

    def count(self, index, kernel, counter, value, exponent=0, shared=0):
        return self.item("gpu count", 0, 0, index, kernel, counter, value, exponent, shared)

    def spend(self, start, end, stack, thread=APP, state=None, value="wall-time"):
        self.do("duration", end - start)
        return self.add(start, stack, thread, state and {"state": state}, {value: end - start})


def table(path, name, *options):
    """The rows of `gpu --csv`, with numbers as numbers and None for a missing one."""

    def parse(cell):
        for kind in (int, float):
            try:
                return kind(cell)
            except ValueError:
                pass
        return cell or None

    text = stackheat("gpu", path, "--table", name, "--csv", *options).stdout
    rows = csv.DictReader(io.StringIO(text), strict=True)
    return [{key: parse(cell) for key, cell in row.items()} for row in rows]
