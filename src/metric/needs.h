/* What must be counted for some metrics. */
#pragma once

#include "metric/set.h"

/* The counters of one metric: as far as they fit, they belong in one group. The names are the
 * set's, spelled as the definitions spell them; see also metric_set_encoding(). */
struct metric_need {
    uint32_t metric;
    /* Empty for a metric that cannot be had. */
    VEC(const char *) counters;
    /* VALUE_MISSING for a metric that cannot be had; value_explain() says why. */
    struct value outlook;
};

typedef VEC(struct metric_need) metric_need_list;

struct counter_probe {
    /* It is asked once for each name. */
    bool (*can_count)(void *context, const char *name);
    void *context;
};

/* Appends a need for each wanted metric. Branches that the set's constants rule out need nothing,
 * and of alternatives only the first that can be counted is needed. `set` is linked. `ret` is
 * released on failure too. */
MUST_USE struct error *metric_needs(const struct metric_set *set, const metric_ids *wanted,
                                    struct counter_probe probe, metric_need_list *ret);
void metric_need_list_deinit(metric_need_list *needs);
