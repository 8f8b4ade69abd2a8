#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies memory that may not be there, as far as it is, and returns how much that was. `tid` is the
 * calling thread. Safe in a signal handler. */
size_t read_memory(uint32_t tid, uint64_t address, size_t size, void *ret);

/* Whether the page of `address` can be read at this moment. Far quicker than a copy. */
bool page_is_readable(uint64_t address);
