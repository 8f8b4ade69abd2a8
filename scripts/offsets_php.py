"""Writes src/runtime/php_offsets.inc from the headers of each PHP that is supported.

Usage: offsets_php.py FOLDER...   (each holds main/php.h, as `php-config --include-dir` does)
"""

import sys

from offsets import evaluate, write_table

PRELUDE = """
#define _GNU_SOURCE
#include "php.h"
#include "zend_generators.h"
"""

# What src/walk/php.h takes for granted.
CONSTANTS = {
    "ZEND_INTERNAL_FUNCTION": 1,
    "ZEND_USER_FUNCTION": 2,
    "ZEND_EVAL_CODE": 4,
    "ZEND_CALL_TOP": 1 << 17,
    "offsetof(zend_function, type)": 0,
    "offsetof(zend_string, gc.u.type_info)": 4,
    "GC_TYPE_MASK": 0xF,
    "IS_STRING": 6,
    "offsetof(zend_string, len)": 16,
    "offsetof(zend_string, val)": 24,
}

FIELDS = {
    "version": "PHP_VERSION_ID / 100",
    "globals_frame": "offsetof(zend_executor_globals, current_execute_data)",
    "frame_instruction": "offsetof(zend_execute_data, opline)",
    "frame_function": "offsetof(zend_execute_data, func)",
    "frame_flags": "offsetof(zend_execute_data, This.u1.type_info)",
    "frame_previous": "offsetof(zend_execute_data, prev_execute_data)",
    "frame_object": "offsetof(zend_execute_data, This.value.obj)",
    # A generator's frame has it in place of its result.
    "frame_generator": "offsetof(zend_execute_data, return_value)",
    "generator_frame": "offsetof(zend_generator, execute_data)",
    # Those that yield from it.
    "generator_user_count": "offsetof(zend_generator, node.children)",
    "generator_user": "offsetof(zend_generator, node.child.single)",
    "function_name": "offsetof(zend_op_array, function_name)",
    "function_class": "offsetof(zend_op_array, scope)",
    # The rest of a function is there only if it is written in PHP.
    "function_size": "offsetof(zend_op_array, last)",
    "function_code": "offsetof(zend_op_array, opcodes)",
    "function_file": "offsetof(zend_op_array, filename)",
    "function_first_line": "offsetof(zend_op_array, line_start)",
    "instruction_size": "sizeof(zend_op)",
    "instruction_line": "offsetof(zend_op, lineno)",
    "class_name": "offsetof(zend_class_entry, name)",
}


def row(folder: str) -> tuple[str, dict[str, int]]:
    flags = [f"-I{folder}/{part}" for part in ("", "main", "Zend", "TSRM")]
    found = evaluate(PRELUDE, {name: name for name in CONSTANTS}, flags)
    if found != CONSTANTS:
        sys.exit(f"{folder} has changed {set(found.items()) - set(CONSTANTS.items())}")
    values = evaluate(PRELUDE, FIELDS, flags)
    return "{}.{}".format(*divmod(values["version"], 100)), values


if __name__ == "__main__":
    write_table("php", sorted(map(row, sys.argv[1:])) or sys.exit(__doc__))
