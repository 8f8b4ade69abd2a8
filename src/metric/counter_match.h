/* Finds the counter that a formula means among those that were counted. One event has many
 * spellings: `cycles` is `CPU_CLK_UNHALTED.THREAD`, and `cpu/uops_issued.any,cmask=1/` is
 * `UOPS_ISSUED.ANY:c1`. */
#pragma once

#include "base/intern.h"
#include "base/map.h"

#define COLUMN_NONE UINT32_MAX

/* A zeroed one is empty. */
struct counter_index {
    struct intern_table keys;
    /* From the strictness of a key and the key to the first column that has it. */
    struct map columns;
};

void counter_index_deinit(struct counter_index *index);

MUST_USE struct error *counter_index_add(struct counter_index *index, const char *name,
                                         uint32_t column);

/* The column whose name is nearest to `name`, or COLUMN_NONE. `*ret_partial` tells that it counts
 * only a part of what was asked for: user mode, or one kind of core. */
MUST_USE struct error *counter_index_find(const struct counter_index *index, const char *name,
                                          uint32_t *ret, bool *ret_partial);
