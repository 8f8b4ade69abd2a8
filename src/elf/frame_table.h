/* Finds a function's entry in .eh_frame or .debug_frame. The unwinder runs the entry's
 * instructions; the namer uses its bounds to tell stripped functions apart. Immutable once built.
 */
#pragma once

#include "elf/image.h"

struct frame_entry {
    /* Link-time addresses. */
    uint64_t start, end;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    /* The function is a signal trampoline: its caller was interrupted, not calling. */
    bool signal_frame;
    uint8_t address_encoding;
    struct cursor common_instructions, instructions;
    const struct frame_section *section;
};

struct frame_index_row {
    uint64_t start, offset;
};

struct frame_section {
    struct cursor bytes;
    uint64_t address;
    bool is_debug_frame;
    /* The linker's sorted table in .eh_frame_hdr, or else an index of our own. */
    const uint8_t *table;
    uint64_t table_count, table_base;
    VEC(struct frame_index_row) index;
};

struct frame_table {
    struct frame_section eh_frame, debug_frame;
    void *unpacked;
};

/* A missing or damaged table is no error: it has no entries. `image` must outlive `table`. */
MUST_USE struct error *frame_table_init(struct frame_table *table, const struct elf_image *image);
void frame_table_deinit(struct frame_table *table);

/* The entry that starts last at or before `address`, which may end before it. */
bool frame_table_floor(const struct frame_table *table, uint64_t address, struct frame_entry *ret);

static inline bool frame_table_find(const struct frame_table *table, uint64_t address,
                                    struct frame_entry *ret)
{
    return frame_table_floor(table, address, ret) && address < ret->end;
}

/* Reads a DW_EH_PE_* pointer from a cursor within `section`. */
uint64_t frame_section_pointer(const struct frame_section *section, struct cursor *cursor,
                               uint8_t encoding);
