/* Reads the entries of .eh_frame or .debug_frame. It allocates nothing, so the preloaded library
 * uses it too. */
#pragma once

#include "base/cursor.h"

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

struct frame_section {
    struct cursor bytes;
    uint64_t address;
    bool is_debug_frame;
    /* The linker's sorted table in .eh_frame_hdr, or NULL. */
    const uint8_t *table;
    uint64_t table_count, table_base;
};

/* Takes what .eh_frame_hdr, whose `bytes` are at `address`, offers: the address of .eh_frame, and
 * a table to search. The caller then sets the section's bytes. */
bool frame_section_read_header(struct frame_section *section, struct cursor bytes,
                               uint64_t address);

/* Gives the offset of the record after that at `offset`; false at the end. */
bool frame_section_next(const struct frame_section *section, uint64_t offset, uint64_t *ret);

/* False if the record at `offset` is damaged, or is not a function's. */
bool frame_section_entry(const struct frame_section *section, uint64_t offset,
                         struct frame_entry *ret);

/* By the linker's table, the entry that starts last at or before `address`. */
bool frame_section_floor(const struct frame_section *section, uint64_t address,
                         struct frame_entry *ret);

/* Reads a DW_EH_PE_* pointer from a cursor within `section`. */
uint64_t frame_section_pointer(const struct frame_section *section, struct cursor *cursor,
                               uint8_t encoding);
