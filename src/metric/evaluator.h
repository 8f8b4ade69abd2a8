/* Turns rows of counts into the values of metrics. It is made once, for the counters that the rows
 * hold, and then run for each row: an interval, or a GPU launch. Not thread-safe. */
#pragma once

#include "base/buffer.h"
#include "base/cleanup.h"
#include "metric/set.h"

/* Only the name is needed. An instance of a GPU's counter is called `TCC_HIT[3]`. */
struct counter_column {
    const char *name;
    /* A counter may be counted in several groups, each at its own times. A metric then takes its
     * counters from one group as far as it can. */
    uint32_t group;
    /* A level, such as memory in use, does not grow with the time counted. */
    bool is_level;
    /* No row has a count for it, so formulas do as if it were not there. */
    bool is_empty;
};

struct evaluator;

/* Prepares the `wanted` metrics. `set` is linked. It and `columns` must outlive the evaluator
 * unchanged. */
MUST_USE struct error *evaluator_create(const struct metric_set *set, const metric_ids *wanted,
                                        const struct counter_column *columns, size_t column_count,
                                        struct evaluator **ret);
void evaluator_destroy(struct evaluator *evaluator);
DEFINE_CLEANUP(struct evaluator *, evaluator_destroy)

/* `counts` has a number for each column, or NaN for one that was not counted, and must last until
 * the next run. `seconds` is how long they were counted, or NaN. With NULL for `counts`, every
 * counter is VALUE_PENDING. */
void evaluator_run(struct evaluator *evaluator, const double *counts, double seconds);

/* Those of the last run or, where it had none, those that the user has stated; or NaN. */
double evaluator_seconds(const struct evaluator *evaluator);

/* Of a wanted metric in the last run, as it is shown. */
struct value evaluator_value(const struct evaluator *evaluator, uint32_t metric);

/* What a value rests on. A zeroed one is empty. */
struct value_basis {
    /* Each once, in the order in which the formulas name them. */
    VEC(uint32_t) columns;
    /* A column that counts only a part of what the formula names, or NULL. */
    const char *partial;
    /* See `struct metric`. NULL if nothing is assumed. */
    const char *assumes;
};

void value_basis_deinit(struct value_basis *basis);

/* Replaces `ret` by the basis of a wanted metric in the last run. */
MUST_USE struct error *evaluator_basis(struct evaluator *evaluator, uint32_t metric,
                                       struct value_basis *ret);

/* Whether a missing value lacks a counter, which its cause then names. */
bool value_lacks_counter(struct value value);

/* Appends why a value is undefined or missing, and what to do about it. */
void value_explain(struct value value, struct buffer *ret);
