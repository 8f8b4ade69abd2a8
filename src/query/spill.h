/* An unnamed file in $TMPDIR, for what a reader cannot hold in memory. A zeroed one is empty, and
 * the file is made when it is first written to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct spill {
    uint64_t size;

    /* Private. */
    bool has_file;
    int fd;
};

void spill_deinit(struct spill *spill);

MUST_USE struct error *spill_append(struct spill *spill, const void *bytes, size_t size);

/* Reads `size` bytes at `*offset`, and steps over them. */
MUST_USE struct error *spill_read(const struct spill *spill, uint64_t *offset, size_t size,
                                  void *ret);
