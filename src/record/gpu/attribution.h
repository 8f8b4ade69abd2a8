/* Writes `gpu-time` under the stacks that launched it.
 *
 * A launch that was certain to come with its stack is one sample. The others are summed for a
 * while, by thread, kernel and site. Each sum is then shared among the stacks that were taken
 * there, in proportion to their commands' time over their chance of being taken. So the shares are
 * estimates, and every kernel's total is exact. */
#pragma once

#include "base/intern.h"
#include "record/scribe.h"

/* In the scribe's ids. */
struct gpu_origin {
    uint32_t thread, labels, name, site;
};

struct gpu_charge {
    struct gpu_origin origin;
    /* With the kernel as its leaf. Unless `chance` is above 0, it is only the best guess. */
    uint32_t stack;
    /* That the stack had of being taken. */
    float chance;
};

struct gpu_sum {
    int64_t total_ns, start_ns, end_ns;
    uint32_t guessed_stack;
    /* The index, plus one, of its first share. */
    uint32_t shares;
};

struct gpu_share {
    double weight;
    uint32_t stack, next;
};

struct gpu_attribution {
    struct scribe *scribe;
    uint32_t value_type;

    /* Private. */
    struct intern_table origins;
    VEC(struct gpu_sum) sums;
    VEC(struct gpu_share) shares;
    uint32_t last_sum;
};

void gpu_attribution_deinit(struct gpu_attribution *attribution);

MUST_USE struct error *gpu_attribution_add(struct gpu_attribution *attribution,
                                           const struct gpu_charge *charge, int64_t begin_ns,
                                           int64_t duration_ns);

/* Shares out and writes what has been summed. */
MUST_USE struct error *gpu_attribution_flush(struct gpu_attribution *attribution);
