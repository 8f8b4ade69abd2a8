/* What the order of the samples says about the error in their counts. */
#pragma once

#include "query/diff.h"

struct dispersion {
    /* The variance of a function's count of samples, and what it would be were they independent. */
    double actual, independent;
    /* As in struct evidence: the greater of the two sides'. */
    double isolation;
};

/* Adds one side to `ret`, at [name * MEASURE_COUNT + measure]. `ret_known` is false,
 * and nothing is added, unless the side has kept samples that each have a time. */
MUST_USE struct error *diff_add_dispersion(const struct diff *diff, enum side side,
                                           struct dispersion *ret, bool *ret_known);
