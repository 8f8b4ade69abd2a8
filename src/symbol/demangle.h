/* The name that a programmer would use for a symbol. */
#pragma once

#include "base/buffer.h"

/* A longer symbol stays mangled; a longer result is cut and ends in "...". */
enum {
    MAX_NAME_BYTES = 8192
};

/* Replaces the contents of `ret`. C++ and Rust names come without arguments or hashes, and a
 * compiler's copies and pieces of a function ("f.constprop.0", "f.cold") take its name. */
void demangle(const char *symbol, size_t size, struct buffer *ret);
