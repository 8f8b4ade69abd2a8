/* The running kernel's function names. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

struct kernel_symbol {
    uint64_t start;
    /* NULL where code ends and data begins. */
    const char *name;
};

/* A zeroed one is empty. */
struct kernel_symbols {
    VEC(struct kernel_symbol) symbols;
    struct buffer text;
};

/* The table stays empty if the kernel hides its addresses from this user. */
MUST_USE struct error *kernel_symbols_load(struct kernel_symbols *kernel);
void kernel_symbols_deinit(struct kernel_symbols *kernel);

/* NULL if it has no name. */
const char *kernel_symbols_find(const struct kernel_symbols *kernel, uint64_t address);
