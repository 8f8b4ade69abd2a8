/* A group of rows in a Chrome trace, for slices that may overlap in part, which Perfetto would drop
 * from one row. Slices come in order of their start, and each goes to the first row that is free,
 * so there are no more rows than slices at one time. A zeroed one is empty. */
#pragma once

#include "export/trace.h"

struct packed_row {
    struct trace_row row;
    /* The caller's, for the row's latest slice. */
    int64_t tag;
};

struct row_group {
    /* The name of the first row. The others get a number after it. */
    struct buffer title;
    VEC(struct packed_row) rows;

    /* Private. */
    uint32_t pid;
    /* A deep queue needs thousands of rows. This is a binary tree from index 1, whose second half
     * says when each row becomes free, and whose other nodes hold the earliest time below them. */
    VEC(int64_t) free_ns;
};

void row_group_deinit(struct row_group *group);

/* Begins a group without rows in the trace's process `pid`. Append to its title next. */
void row_group_begin(struct row_group *group, uint32_t pid);

/* Finds the slice a row, and begins its event up to and with the start of `args`. */
MUST_USE struct error *row_group_begin_slice(struct row_group *group, struct trace *trace,
                                             const char *category, const char *name,
                                             int64_t start_ns, int64_t end_ns,
                                             struct packed_row **ret);
