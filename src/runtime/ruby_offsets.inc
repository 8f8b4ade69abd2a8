/* Made by scripts/offsets_ruby.py. */
/* 3.1.0 */
{
    .since = 0x30100, .context_stack = 0, .context_stack_words = 8, .context_frame = 16,
    .context_thread = 48, .thread_context = 40, .thread_native = 0, .native_id = 80,
    .thread_ractor = 24, .thread_in_queue = 104, .ractor_holder = 336, .ractor_queue = 384,
    .frame_size = 64, .frame_pc = 0, .frame_iseq = 16, .frame_environment = 32, .iseq_body = 16,
    .body_size = 4, .body_code = 8, .body_path = 64, .body_label = 80, .body_first_line = 88,
    .body_rows = 120, .body_row_count = 136, .body_row_index = 144, .row_size = 12,
    .first_line_shift = 1, .method_id = 24, .last_operator_id = 169, .embedded_text_at = 16,
    .embedded_length_mask = 31,
},
/* 3.2.0 */
{
    .since = 0x30200, .context_stack = 0, .context_stack_words = 8, .context_frame = 16,
    .context_thread = 48, .thread_context = 48, .thread_native = 40, .native_id = 8,
    .thread_ractor = 24, .thread_in_queue = 56, .ractor_holder = 336, .ractor_queue = 384,
    .frame_size = 64, .frame_pc = 0, .frame_iseq = 16, .frame_environment = 32, .iseq_body = 16,
    .body_size = 4, .body_code = 8, .body_path = 64, .body_label = 80, .body_first_line = 88,
    .body_rows = 112, .body_row_count = 128, .body_row_index = 136, .row_size = 12,
    .first_line_shift = 0, .method_id = 24, .last_operator_id = 169, .embedded_text_at = 24,
    .embedded_length_mask = 0,
},
/* 3.3.0 */
{
    .since = 0x30300, .context_stack = 0, .context_stack_words = 8, .context_frame = 16,
    .context_thread = 48, .thread_context = 48, .thread_native = 40, .native_id = 16,
    .thread_ractor = 24, .thread_in_queue = 72, .ractor_holder = 328, .ractor_queue = 344,
    .frame_size = 56, .frame_pc = 0, .frame_iseq = 16, .frame_environment = 32, .iseq_body = 16,
    .body_size = 4, .body_code = 8, .body_path = 64, .body_label = 80, .body_first_line = 88,
    .body_rows = 112, .body_row_count = 128, .body_row_index = 136, .row_size = 12,
    .first_line_shift = 0, .method_id = 24, .last_operator_id = 169, .embedded_text_at = 24,
    .embedded_length_mask = 0,
},
/* 3.3.5 */
{
    .since = 0x30305, .context_stack = 0, .context_stack_words = 8, .context_frame = 16,
    .context_thread = 48, .thread_context = 48, .thread_native = 40, .native_id = 16,
    .thread_ractor = 24, .thread_in_queue = 72, .ractor_holder = 328, .ractor_queue = 344,
    .frame_size = 56, .frame_pc = 0, .frame_iseq = 16, .frame_environment = 32, .iseq_body = 16,
    .body_size = 4, .body_code = 8, .body_path = 64, .body_label = 80, .body_first_line = 88,
    .body_rows = 112, .body_row_count = 128, .body_row_index = 136, .row_size = 12,
    .first_line_shift = 0, .method_id = 24, .last_operator_id = 169, .embedded_text_at = 24,
    .embedded_length_mask = 0,
},
/* 3.4.0 */
{
    .since = 0x30400, .context_stack = 0, .context_stack_words = 8, .context_frame = 16,
    .context_thread = 48, .thread_context = 48, .thread_native = 40, .native_id = 16,
    .thread_ractor = 24, .thread_in_queue = 72, .ractor_holder = 328, .ractor_queue = 344,
    .frame_size = 56, .frame_pc = 0, .frame_iseq = 16, .frame_environment = 32, .iseq_body = 16,
    .body_size = 4, .body_code = 8, .body_path = 64, .body_label = 80, .body_first_line = 88,
    .body_rows = 112, .body_row_count = 128, .body_row_index = 136, .row_size = 12,
    .first_line_shift = 0, .method_id = 24, .last_operator_id = 170, .embedded_text_at = 24,
    .embedded_length_mask = 0,
},
/* 4.0.0 */
{
    .since = 0x40000, .context_stack = 0, .context_stack_words = 8, .context_frame = 16,
    .context_thread = 48, .thread_context = 48, .thread_native = 40, .native_id = 16,
    .thread_ractor = 24, .thread_in_queue = 72, .ractor_holder = 256, .ractor_queue = 272,
    .frame_size = 56, .frame_pc = 0, .frame_iseq = 16, .frame_environment = 32, .iseq_body = 16,
    .body_size = 4, .body_code = 8, .body_path = 64, .body_label = 80, .body_first_line = 88,
    .body_rows = 112, .body_row_count = 128, .body_row_index = 136, .row_size = 12,
    .first_line_shift = 0, .method_id = 24, .last_operator_id = 171, .embedded_text_at = 24,
    .embedded_length_mask = 0,
},
/* 4.0.6 */
{
    .since = 0x40006, .context_stack = 0, .context_stack_words = 8, .context_frame = 16,
    .context_thread = 48, .thread_context = 48, .thread_native = 40, .native_id = 16,
    .thread_ractor = 24, .thread_in_queue = 72, .ractor_holder = 256, .ractor_queue = 280,
    .frame_size = 56, .frame_pc = 0, .frame_iseq = 16, .frame_environment = 32, .iseq_body = 16,
    .body_size = 4, .body_code = 8, .body_path = 64, .body_label = 80, .body_first_line = 88,
    .body_rows = 112, .body_row_count = 128, .body_row_index = 136, .row_size = 12,
    .first_line_shift = 0, .method_id = 24, .last_operator_id = 171, .embedded_text_at = 24,
    .embedded_length_mask = 0,
},
