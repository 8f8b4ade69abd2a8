/* Where things are in one Ruby process. */
#pragma once

#include <stdint.h>

/* Those of one version; scripts/offsets_ruby.py says what each is. */
struct ruby_offsets {
    /* 0x30305 for 3.3.5. They hold from that release on. */
    uint32_t since;
    uint32_t context_stack, context_stack_words, context_frame, context_thread;
    uint32_t thread_context, thread_native, native_id, thread_ractor, thread_in_queue;
    uint32_t ractor_holder, ractor_queue;
    uint32_t frame_size, frame_pc, frame_iseq, frame_environment;
    uint32_t iseq_body, body_size, body_code, body_path, body_label, body_first_line;
    uint32_t body_rows, body_row_count, body_row_index, row_size, first_line_shift;
    uint32_t method_id, last_operator_id;
    uint32_t embedded_text_at, embedded_length_mask;
};

struct ruby_layout {
    /* The variable that holds the names of all symbols; or 0. */
    uint64_t names;
    /* The byte with the bit that is set during a collection; or 0. */
    uint64_t collecting;
    uint32_t collecting_mask;
    struct ruby_offsets at;
};
