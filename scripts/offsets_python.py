"""Writes src/runtime/python_offsets.inc from the headers of each CPython that is supported.

Usage: offsets_python.py PREFIX...   (each holds include/python3.N; see scripts/interpreters)
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from offsets import evaluate, write_table

PRELUDE = """
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#if PY_MINOR_VERSION < 9
#include <internal/pycore_pystate.h>
#else
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION > 10
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION > 13
#include <internal/pycore_interpframe.h>
#endif
static int kind_bit(void)
{
    union { PyASCIIObject text; char bytes[sizeof(PyASCIIObject)]; } one = {.bytes = {0}};
    one.text.state.kind = 1;
    return __builtin_ctz(*(unsigned *)&one.text.state);
}
"""

LOCK = "struct _gil_runtime_state"

# From 3.13 on a process publishes these, in _PyRuntime.debug_offsets.
PUBLISHED = {
    "runtime_interpreters": "runtime_state.interpreters_head",
    "interpreter_next": "interpreter_state.next",
    "interpreter_threads": "interpreter_state.threads_head",
    "lock_in_interpreter": "interpreter_state.gil_runtime_state",
    "collector_in_interpreter": "interpreter_state.gc",
    "collector_busy": "gc.collecting",
    "thread_next": "thread_state.next",
    "thread_interpreter": "thread_state.interp",
    "type_name": "type_object.tp_name",
    "at.thread_id": "thread_state.thread_id",
    "at.thread_frame": "thread_state.current_frame",
    "at.frame_previous": "interpreter_frame.previous",
    "at.frame_code": "interpreter_frame.executable",
    "at.frame_instruction": "interpreter_frame.instr_ptr",
    "at.frame_entry": "interpreter_frame.owner",
    "at.code_name": "code_object.qualname",
    "at.code_file": "code_object.filename",
    "at.code_lines": "code_object.linetable",
    "at.code_first_line": "code_object.firstlineno",
    "at.code_instructions": "code_object.co_code_adaptive",
}


def fields(minor: int) -> dict[str, str]:
    """Each value is a C expression, or maps the first version that has one to it."""
    frame = "PyFrameObject" if minor < 11 else "_PyInterpreterFrame"
    collector = "struct _gc_runtime_state"

    def at(struct: str, member: str | dict[int, str]) -> str:
        chosen = member if isinstance(member, str) else since(member)
        return f"offsetof({struct}, {chosen})" if chosen else ""

    def since(choices: dict[int, str]) -> str:
        return next((choices[first] for first in reversed(choices) if first <= minor), "")

    return {
        "at.minor": "PY_MINOR_VERSION",
        "at.object_type": at("PyObject", "ob_type"),
        # pthread_self(), which is the thread pointer.
        "at.thread_id": at("PyThreadState", "thread_id"),
        "at.thread_frame": at("PyThreadState", {8: "frame", 11: "cframe", 13: "current_frame"}),
        "at.run_frame": at("_PyCFrame", {11: "current_frame", 13: ""}),
        "at.run_previous": at("_PyCFrame", {11: "previous", 13: ""}),
        "at.frame_previous": at(frame, {8: "f_back", 11: "previous"}),
        "at.frame_code": at(frame, {8: "f_code", 13: "f_executable"}),
        "at.frame_instruction": at(frame, {8: "f_lasti", 11: "prev_instr", 13: "instr_ptr"}),
        # A byte that is at least `least_entry` in an entry frame.
        "at.frame_entry": at(frame, {11: "is_entry", 12: "owner"}),
        "at.least_entry": since(
            {11: "1", 12: "FRAME_OWNED_BY_CSTACK", 14: "FRAME_OWNED_BY_INTERPRETER"}
        ),
        "at.code_name": at("PyCodeObject", {8: "co_name", 11: "co_qualname"}),
        "at.code_file": at("PyCodeObject", "co_filename"),
        "at.code_lines": at("PyCodeObject", {8: "co_lnotab", 10: "co_linetable"}),
        "at.code_first_line": at("PyCodeObject", "co_firstlineno"),
        "at.code_instructions": at("PyCodeObject", {11: "co_code_adaptive"}),
        "at.text_length": at("PyASCIIObject", "length"),
        "at.text_state": at("PyASCIIObject", "state"),
        "at.text_kind_bit": "kind_bit()",
        "at.ascii_size": "sizeof(PyASCIIObject)",
        "at.compact_size": "sizeof(PyCompactUnicodeObject)",
        "at.lock_size": f"sizeof({LOCK})",
        "at.lock_taken": at(LOCK, "locked"),
        "at.lock_holder": at(LOCK, "last_holder"),
        "runtime_interpreters": at("_PyRuntimeState", "interpreters.head"),
        "interpreter_next": at("PyInterpreterState", "next"),
        "interpreter_threads": at("PyInterpreterState", {8: "tstate_head", 11: "threads.head"}),
        "thread_next": at("PyThreadState", "next"),
        "thread_interpreter": at("PyThreadState", "interp"),
        "type_name": at("PyTypeObject", "tp_name"),
        # The lock and the collector's state are each in one of two places.
        "lock_in_runtime": at("_PyRuntimeState", {8: "ceval.gil", 12: ""}),
        "lock_in_interpreter": at("PyInterpreterState", {12: "_gil"}),
        "lock_interval": at(LOCK, "interval"),
        "collector_in_runtime": at("_PyRuntimeState", {8: "gc", 9: ""}),
        "collector_in_interpreter": at("PyInterpreterState", {9: "gc"}),
        "collector_busy": at(collector, "collecting"),
        # A pointer into the state itself, by which it is known where nothing is published.
        "collector_first": at(collector, {8: "generations", 13: ""}),
        "collector_first_pointer": at(collector, {8: "generation0", 13: ""}),
    }


def row(include: Path, minor: int, flags: list[str]) -> dict[str, object]:
    flags = [f"-I{include}", f"-I{include}/internal", f"-I{include}/internal/mimalloc", *flags]
    known = {name: text for name, text in fields(minor).items() if text}
    values: dict[str, object] = dict(evaluate(PRELUDE, known, flags))
    places = {name: f"offsetof(_Py_DebugOffsets, {member})" for name, member in PUBLISHED.items()}
    for index, pair in enumerate(evaluate(PRELUDE, places, flags).items() if minor >= 13 else ()):
        values[f"published[{index}]"] = "{{FIELD({}), {}}}".format(*pair)
    return values


def rows(prefixes: list[str]) -> Iterator[tuple[str, dict[str, object]]]:
    includes = (path for prefix in prefixes for path in Path(prefix).glob("include/python3.*"))
    for minor, include in sorted({int(path.suffix[1:]): path for path in includes}.items()):
        yield f"3.{minor}", row(include, minor, [])
        if minor >= 13:
            free = row(include, minor, ["-DPy_GIL_DISABLED=1"])
            yield f"3.{minor}, free-threaded", {"is_free_threaded": 1, **free}


if __name__ == "__main__":
    write_table("python", list(rows(sys.argv[1:])) or sys.exit(__doc__))
