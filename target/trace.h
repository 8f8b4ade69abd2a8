/* Follows the calling thread's own stack, with one look-up for each frame. A program can allocate
 * ten million times a second, which is too often to copy its stack each time.
 *
 * It runs the recorder's reader of .eh_frame, and keeps the two kinds of rule that compilers give
 * ordinary calls. At anything else it gives up, and the caller sends a copy of the stack instead.
 * It takes no lock, and reads only within the thread's stack. */
#pragma once

#include "stack.h"

/* Where a walk begins: in a function that stays on the stack for as long as this is used. */
struct trace_start {
    uint64_t pc, sp, fp;
    struct stack_bounds bounds;
};

struct trace {
    size_t depth;
    /* The same for the same return addresses, until a library is unloaded or the process forks. */
    uint64_t fingerprint;
};

/* Once, before any walk. */
void trace_prepare(void);

/* False unless it reaches the thread's first frame. `ret_addresses` may be NULL; otherwise it has
 * `room` for the return addresses, from the leaf outwards. */
bool trace_walk(const struct trace_start *start, size_t room, uint64_t *ret_addresses,
                struct trace *ret);
