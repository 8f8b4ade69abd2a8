/* What the events of perf are called as values, in its text and in its binary form alike. */
#pragma once

#include "model/profile.h"

/* Value types: `EVENT-samples` counts samples, and `EVENT` sums their periods. */
struct perf_event_types {
    uint32_t samples, period;
};

/* Adds the value types of the event `name`, spelled as by perf ("cycles:u"), or "" if unknown. Its
 * modifiers are dropped, unless one of the input's events, `all`, differs from it only in those.
 * Without `has_period` there is no second type, and `ret->period` is not set. */
MUST_USE struct error *perf_event_add_types(struct profile *profile, const char *name,
                                            const char *const *all, size_t count, bool has_period,
                                            struct perf_event_types *ret);

/* Does nothing if `lost` is 0. */
MUST_USE struct error *perf_event_warn_of_lost(struct run_info *run, const char *input_name,
                                               uint64_t lost);
