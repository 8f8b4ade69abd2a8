/* The derived columns of `gpu --table launches`. Recordings hold raw counts, and the formulas of
 * the user's metrics that were asked for, so that they are read without the files that defined
 * them. */
#pragma once

#include "cli/metric_options.h"
#include "metric/evaluator.h"
#include "model/profile.h"
#include "query/gpu_launches.h"

/* Adds facts to `run` that define the `wanted` metrics and those that they use. */
MUST_USE struct error *gpu_metrics_describe(const struct metric_set *set, const metric_ids *wanted,
                                            struct run_info *run);

struct metric_column {
    const char *name;
    /* METRIC_NONE for a name that was asked for, and is neither counted nor defined. */
    uint32_t metric;
    /* Whether any launch has had a value; if not, the last try says why. */
    bool has_value;
    struct value last;
};

/* A zeroed one has no columns. */
struct gpu_metrics {
    VEC(struct metric_column) columns;

    /* Private. */
    struct metric_choice choice;
    string_list definitions;
    struct arena texts;
    VEC(struct counter_column) counters;
    struct evaluator *evaluator;
};

void gpu_metrics_deinit(struct gpu_metrics *metrics);

/* The columns are those that -m picks; or else those that `record` was asked for, and the user's.
 * The arguments must outlive `metrics`. */
MUST_USE struct error *gpu_metrics_init(struct gpu_metrics *metrics,
                                        const struct metric_options *options,
                                        const struct profile *profile,
                                        const struct gpu_launches *launches);

/* Sets each column's `last` to its value for the current launch. */
void gpu_metrics_run(struct gpu_metrics *metrics, const struct gpu_launches *launches,
                     int64_t duration_ns);

/* Says on standard error why a column has stayed empty. */
MUST_USE struct error *gpu_metrics_explain(const struct gpu_metrics *metrics);
