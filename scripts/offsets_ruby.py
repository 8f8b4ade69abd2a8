"""Writes src/runtime/ruby_offsets.inc from the headers of each Ruby that is supported.

Usage: offsets_ruby.py PREFIX=SOURCE...

PREFIX is an installation (see scripts/interpreters). Ruby does not install its inner headers, so
SOURCE is the unpacked source of the first release that the row is for, in a folder ruby-X.Y.Z.
"""

import re
import sys
from pathlib import Path

from offsets import evaluate, write_table

PRELUDE = """
#include "ruby/ruby.h"
#include "vm_core.h"
#include "iseq.h"
#include "ractor_core.h"
"""

# What src/walk/ruby.h takes for granted.
CONSTANTS = {
    "RUBY_T_MASK": 0x1F,
    "RUBY_T_STRING": 5,
    "RUBY_T_ARRAY": 7,
    "RUBY_T_IMEMO": 0x1A,
    "RSTRING_NOEMBED": 1 << 13,
    "RARRAY_EMBED_FLAG": 1 << 13,
    "offsetof(struct RString, as.heap.ptr)": 24,
    "offsetof(struct RArray, as.ary)": 16,
    "offsetof(struct RArray, as.heap.ptr)": 32,
    "VM_FRAME_MAGIC_MASK": 0x7FFF0001,
    "VM_FRAME_MAGIC_CFUNC": 0x55550001,
    "VM_FRAME_MAGIC_DUMMY": 0x79990001,
    "VM_FRAME_FLAG_FINISH": 0x20,
    "VM_FRAME_FLAG_CFRAME": 0x80,
    "VM_ENV_DATA_INDEX_ME_CREF": -2,
    "RUBY_ID_SCOPE_SHIFT": 4,
    "VM_INSN_INFO_TABLE_IMPL": 2,
    "offsetof(struct iseq_insn_info_entry, line_no)": 0,
}


def fields(is_3_1: bool) -> dict[str, str]:
    def at(struct: str, member: str) -> str:
        return f"offsetof(struct {struct}, {member})"

    context, thread, ractor = "rb_execution_context_struct", "rb_thread_struct", "rb_ractor_struct"
    frame, body = "rb_control_frame_struct", "rb_iseq_constant_body"
    return {
        "context_stack": at(context, "vm_stack"),
        "context_stack_words": at(context, "vm_stack_size"),
        "context_frame": at(context, "cfp"),
        "context_thread": at(context, "thread_ptr"),
        "thread_context": at(thread, "ec"),
        # pthread_self(), which is the thread pointer. In 3.1 the thread itself has it.
        "thread_native": "0" if is_3_1 else at(thread, "nt"),
        "native_id": at(thread if is_3_1 else "rb_native_thread", "thread_id"),
        # Each ractor has a lock, and a list of the threads that wait for it.
        "thread_ractor": at(thread, "ractor"),
        "thread_in_queue": at(thread, "native_thread_data.node" if is_3_1 else "sched.node.readyq"),
        "ractor_holder": at(ractor, "threads.gvl.owner" if is_3_1 else "threads.sched.running"),
        "ractor_queue": at(ractor, "threads.gvl.waitq" if is_3_1 else "threads.sched.readyq"),
        "frame_size": f"sizeof(struct {frame})",
        "frame_pc": at(frame, "pc"),
        "frame_iseq": at(frame, "iseq"),
        "frame_environment": at(frame, "ep"),
        "iseq_body": at("rb_iseq_struct", "body"),
        "body_size": at(body, "iseq_size"),
        "body_code": at(body, "iseq_encoded"),
        "body_path": at(body, "location.pathobj"),
        "body_label": at(body, "location.label"),
        "body_first_line": at(body, "location.first_lineno"),
        "body_rows": at(body, "insns_info.body"),
        "body_row_count": at(body, "insns_info.size"),
        "body_row_index": at(body, "insns_info.succ_index_table"),
        "row_size": "sizeof(struct iseq_insn_info_entry)",
        # In 3.1 it is a tagged integer.
        "first_line_shift": str(int(is_3_1)),
        "method_id": at("rb_callable_method_entry_struct", "called_id"),
        "last_operator_id": "tLAST_OP_ID",
        "embedded_text_at": at("RString", "as.embed.ary"),
        # In 3.1 a short string has its length among its flags.
        "embedded_length_mask": "RSTRING_EMBED_LEN_MASK >> 14" if is_3_1 else "0",
    }


def row(argument: str) -> tuple[str, dict[str, object]]:
    prefix, source = map(Path, argument.split("="))
    version = re.findall(r"\d+\.\d+\.\d+", source.name)[0]
    public = next(prefix.glob("include/ruby-*"))
    flags = [f"-I{path}" for path in (source, source / "prism", public, *public.glob("*-linux*"))]
    found = evaluate(PRELUDE, {name: name for name in CONSTANTS}, flags)
    if found != CONSTANTS:
        sys.exit(f"Ruby {version} has changed {set(found.items()) - set(CONSTANTS.items())}")
    since = "0x{:x}{:02x}{:02x}".format(*map(int, version.split(".")))
    return version, {"since": since, **evaluate(PRELUDE, fields(version[:4] == "3.1."), flags)}


if __name__ == "__main__":
    write_table("ruby", sorted(map(row, sys.argv[1:])) or sys.exit(__doc__))
