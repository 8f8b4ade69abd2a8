/* Sorts more rows than memory holds. A row is a struct of nothing but int64_t, and rows are ordered
 * by their first member, then by their second, and so on.
 *
 * Rows are sorted 2 MiB at a time. Each such run goes to a temporary file as the differences
 * between neighbours, a few bytes a row, and reading merges the runs through 4 KiB each. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "query/spill.h"

enum {
    MAX_SORTED_CELLS = 20
};

struct sorter {
    uint64_t count;

    /* Private. */
    size_t width;
    struct buffer rows;
    size_t next_row;
    struct spill spill;
    VEC(struct sorted_run) runs;
    /* The runs that have rows left, as a heap by their current row. */
    VEC(struct sorted_run *) heap;
    bool is_top_used;
};

#define SORTER_OF(type)                                                                            \
    ({                                                                                             \
        _Static_assert(sizeof(type) <= MAX_SORTED_CELLS * sizeof(int64_t), "too many members");    \
        (struct sorter){.width = sizeof(type) / sizeof(int64_t)};                                  \
    })

/* Leaves it empty and ready for more rows. Accepts a zeroed one. */
void sorter_deinit(struct sorter *sorter);

MUST_USE struct error *sorter_add(struct sorter *sorter, const void *row);

/* Call it after the last sorter_add(), and again to read the rows once more. */
MUST_USE struct error *sorter_rewind(struct sorter *sorter);

/* The next row, valid until the next call, or NULL. `ret` is the address of a pointer to a row. */
MUST_USE struct error *sorter_next(struct sorter *sorter, void *ret);
