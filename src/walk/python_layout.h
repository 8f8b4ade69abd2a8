/* Where things are in one CPython process. */
#pragma once

#include <stdint.h>

/* Those of one version; scripts/offsets_python.py says what each is. */
struct python_offsets {
    uint32_t minor, object_type;
    uint32_t thread_id, thread_frame, run_frame, run_previous;
    uint32_t frame_previous, frame_code, frame_instruction, frame_entry, least_entry;
    uint32_t code_name, code_file, code_lines, code_first_line, code_instructions;
    uint32_t text_length, text_state, text_kind_bit, ascii_size, compact_size;
    uint32_t lock_size, lock_taken, lock_holder;
};

struct python_layout {
    /* The types of code objects and of strings. */
    uint64_t code_type, text_type;
    /* The main interpreter's lock, and its flag that is set during a collection; or 0. */
    uint64_t lock, collecting;
    struct python_offsets at;
};
