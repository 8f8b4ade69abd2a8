/* Decides what each variable of a formula stands for, given the counters that exist. */
#pragma once

#include "metric/counter_match.h"
#include "metric/evaluator.h"

/* What source_count() gives where the machine does not tell. */
#define SOURCE_COUNT_CONSTANT "source_count"

enum binding_kind {
    BOUND_TO_NOTHING,
    BOUND_TO_NUMBER,
    /* `number` times the seconds counted. */
    BOUND_TO_TIME,
    BOUND_TO_COLUMN,
    BOUND_TO_METRIC,
};

struct binding {
    enum binding_kind kind;
    /* The column or the metric. */
    uint32_t index;
    double number;
    /* See counter_index_find(). */
    bool partial;
};

struct binder {
    const struct metric_set *set;
    const struct counter_column *columns;
    struct counter_index index;
    /* For each column, the next one of its name, or COLUMN_NONE. */
    VEC(uint32_t) next_copy;
};

/* `binder` is zeroed beforehand, and released on failure too. */
MUST_USE struct error *binder_init(struct binder *binder, const struct metric_set *set,
                                   const struct counter_column *columns, size_t column_count);
void binder_deinit(struct binder *binder);

/* `ret` has room for a binding for each variable. */
MUST_USE struct error *binder_bind(const struct binder *binder, const struct metric *metric,
                                   struct binding *ret);
