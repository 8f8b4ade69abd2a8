/* A kernel's function names. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

#define KERNEL_SYMBOLS_PATH "/proc/kallsyms"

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

/* Replaces the table by that of a file in the form of KERNEL_SYMBOLS_PATH. It stays empty if the
 * kernel hides its addresses from this user. */
MUST_USE struct error *kernel_symbols_load(const char *path, struct kernel_symbols *kernel);
void kernel_symbols_deinit(struct kernel_symbols *kernel);

/* NULL if it has no name. That of a function in a module ends in a tab and "[MODULE]". */
const char *kernel_symbols_find(const struct kernel_symbols *kernel, uint64_t address);
