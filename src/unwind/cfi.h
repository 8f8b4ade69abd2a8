/* Runs the call frame instructions of DWARF (version 5, section 6.4), which say for each address
 * where the caller's registers are. CFA is the caller's stack pointer before the call. */
#pragma once

#include "elf/frame_section.h"
#include "unwind/snapshot.h"

enum location_kind {
    /* Unchanged if the convention says that it survives a call, else lost. */
    LOCATION_DEFAULT,
    LOCATION_UNDEFINED,
    LOCATION_SAME,
    LOCATION_AT_OFFSET,     /* *(CFA + number) */
    LOCATION_IS_OFFSET,     /* CFA + number */
    LOCATION_IN_REGISTER,   /* register `number` */
    LOCATION_AT_EXPRESSION, /* *expression(CFA); `number` is its size */
    LOCATION_IS_EXPRESSION, /* expression(CFA) */
};

struct location {
    enum location_kind kind;
    int32_t number;
    const uint8_t *expression;
};

struct cfi_row {
    /* CFA = register + offset, unless `cfa_expression` has a kind. */
    uint64_t cfa_register;
    int64_t cfa_offset;
    struct location cfa_expression;
    /* That of REGISTER_PC is the return address. */
    struct location registers[REGISTER_COUNT];
};

/* False if the instructions are damaged or unknown. The row points into the entry's section. */
bool cfi_find_row(const struct frame_entry *entry, uint64_t address, struct cfi_row *ret);

/* Turns `registers` into the caller's. One that cannot be recovered becomes unknown. */
bool cfi_step(const struct cfi_row *row, const struct snapshot *snapshot,
              struct registers *registers);

/* Reads register `number` from its slot. After an epilogue's pop, compilers leave the rule in
 * force although the slot is now below the stack pointer, where perf copies nothing; the register
 * then has the caller's value already. */
static inline void restore_register(const struct snapshot *snapshot, uint64_t slot, uint64_t sp,
                                    unsigned number, struct registers *registers)
{
    if (snapshot_read(snapshot, slot, &registers->value[number]))
        registers->valid |= REGISTER_BIT(number);
    else if (slot >= sp || number == REGISTER_PC)
        registers->valid &= ~REGISTER_BIT(number);
}
