/* Copies an interrupted thread's stack into a sample. Safe in a signal handler. */
#pragma once

#include "library.h"

/* A thread's own stack; both 0 if unknown. */
struct stack_bounds {
    uint64_t low, high;
};

struct stack_plan {
    struct stack_extent extents[2];
    /* The extent is certain to be mapped. */
    bool certain[2];
    bool end_unknown;
};

struct stack_plan stack_plan(const ucontext_t *context, struct stack_bounds bounds);
/* For the calling thread, from its stack pointer up. */
struct stack_plan stack_plan_from(uint64_t sp, struct stack_bounds bounds);

/* Fills in the record's extents and the bytes after it; returns the size of the whole. */
size_t stack_copy(const struct stack_plan *plan, uint32_t tid, struct sample_record *record);
