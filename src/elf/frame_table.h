/* Finds a function's entry in .eh_frame or .debug_frame. The unwinder runs the entry's
 * instructions; the namer uses its bounds to tell stripped functions apart. Immutable once built.
 */
#pragma once

#include "elf/frame_section.h"
#include "elf/image.h"

struct frame_index_row {
    uint64_t start, offset;
};

struct indexed_section {
    struct frame_section section;
    /* Where the linker has left no table. */
    VEC(struct frame_index_row) index;
};

struct frame_table {
    struct indexed_section eh_frame, debug_frame;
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
