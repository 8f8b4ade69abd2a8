/* Maps files that someone else may truncate. Touching a page past a file's new end raises SIGBUS;
 * the guard puts a page of zeros there and lets the read go on. Any other SIGBUS goes to the
 * handler that was there before. Thread-safe. */
#pragma once

#include <stddef.h>

/* A private mapping that may be written. NULL, with errno, on failure. */
void *shrink_guard_map(int fd, size_t size);

/* Takes any mapping, guarded or not. */
void shrink_guard_unmap(void *bytes, size_t size);
