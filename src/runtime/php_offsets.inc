/* Made by scripts/offsets_php.py. */
/* 8.2 */
{
    .version = 802, .globals_frame = 488, .frame_instruction = 0, .frame_function = 24,
    .frame_flags = 40, .frame_previous = 48, .frame_object = 32, .frame_generator = 16,
    .generator_frame = 56, .generator_user_count = 160, .generator_user = 168, .function_name = 8,
    .function_class = 16, .function_size = 80, .function_code = 88, .function_file = 152,
    .function_first_line = 160, .instruction_size = 32, .instruction_line = 24, .class_name = 8,
},
/* 8.3 */
{
    .version = 803, .globals_frame = 488, .frame_instruction = 0, .frame_function = 24,
    .frame_flags = 40, .frame_previous = 48, .frame_object = 32, .frame_generator = 16,
    .generator_frame = 56, .generator_user_count = 160, .generator_user = 168, .function_name = 8,
    .function_class = 16, .function_size = 76, .function_code = 80, .function_file = 144,
    .function_first_line = 152, .instruction_size = 32, .instruction_line = 24, .class_name = 8,
},
/* 8.4 */
{
    .version = 804, .globals_frame = 488, .frame_instruction = 0, .frame_function = 24,
    .frame_flags = 40, .frame_previous = 48, .frame_object = 32, .frame_generator = 16,
    .generator_frame = 56, .generator_user_count = 160, .generator_user = 168, .function_name = 8,
    .function_class = 16, .function_size = 96, .function_code = 104, .function_file = 168,
    .function_first_line = 176, .instruction_size = 32, .instruction_line = 24, .class_name = 8,
},
/* 8.5 */
{
    .version = 805, .globals_frame = 512, .frame_instruction = 0, .frame_function = 24,
    .frame_flags = 40, .frame_previous = 48, .frame_object = 32, .frame_generator = 16,
    .generator_frame = 56, .generator_user_count = 160, .generator_user = 168, .function_name = 8,
    .function_class = 16, .function_size = 96, .function_code = 104, .function_file = 168,
    .function_first_line = 176, .instruction_size = 32, .instruction_line = 24, .class_name = 8,
},
/* 8.6 */
{
    .version = 806, .globals_frame = 512, .frame_instruction = 0, .frame_function = 24,
    .frame_flags = 40, .frame_previous = 48, .frame_object = 32, .frame_generator = 16,
    .generator_frame = 56, .generator_user_count = 160, .generator_user = 168, .function_name = 8,
    .function_class = 16, .function_size = 96, .function_code = 104, .function_file = 168,
    .function_first_line = 176, .instruction_size = 32, .instruction_line = 24, .class_name = 8,
},
