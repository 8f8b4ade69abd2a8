/* Where things are in one PHP process. */
#pragma once

#include <stdint.h>

/* Those of one version; scripts/offsets_php.py says what each is. */
struct php_offsets {
    /* 802 for 8.2. */
    uint32_t version, globals_frame;
    uint32_t frame_instruction, frame_function, frame_flags, frame_previous;
    uint32_t frame_object, frame_generator, generator_frame, generator_user_count, generator_user;
    uint32_t function_name, function_class, function_size, function_code;
    uint32_t function_file, function_first_line;
    uint32_t instruction_size, instruction_line, class_name;
};

struct php_layout {
    /* The variable that holds the current frame, and the thread pointer of the one thread that runs
     * PHP. */
    uint64_t frame, thread_pointer;
    /* The byte that is set during a collection; or 0. */
    uint64_t collecting;
    struct php_offsets at;
};
