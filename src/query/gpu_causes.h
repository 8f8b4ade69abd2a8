/* Ranks the causes of idle devices. A cause is the innermost function of the program's own: what it
 * called in the system's libraries or in a GPU runtime counts as its doing, since `futex_wait` or
 * `memmove` would tell nobody what to change. */
#pragma once

#include "query/query.h"

enum {
    /* After the states of a thread. */
    CAUSE_DEPENDENCY = STATE_COUNT,
    CAUSE_STATE_COUNT
};

struct gpu_cause {
    uint32_t name; /* name id */
    double total_ns, state_ns[CAUSE_STATE_COUNT];
    /* What it spent the most of that time in, if `callee_ns` is not 0: a function that it called
     * or, for a dependency, the command that waited. */
    uint32_t callee; /* name id */
    double callee_ns;
};

struct gpu_causes {
    /* The longest first. */
    VEC(struct gpu_cause) rows;
    double total_ns;
};

static inline void gpu_causes_deinit(struct gpu_causes *causes)
{
    vec_deinit(&causes->rows);
}

/* The query needs DETAIL_LABELS. `ret` starts out zeroed. */
MUST_USE struct error *gpu_causes_rank(const struct query *query, struct gpu_causes *ret);
