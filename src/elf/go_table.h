/* The function table that Go 1.18 and later keep in every binary, stripped or not. */
#pragma once

#include "elf/image.h"

struct go_table {
    uint64_t function_count, text_start;
    bool has_start_lines;
    struct cursor names, values, functions;
};

struct go_function {
    uint64_t start;
    const char *name;
    /* It is the first frame of a stack. */
    bool outermost;
    /* It moves the stack pointer to another stack. */
    bool switches_stacks;
    uint32_t frame_sizes;
};

/* The table is empty if the image has none. */
void go_table_init(struct go_table *table, const struct elf_image *image);

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *ret);

/* How far the stack pointer is below the return address at `address`; negative if unknown. */
int32_t go_frame_size(const struct go_table *table, const struct go_function *function,
                      uint64_t address);
