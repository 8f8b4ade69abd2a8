/* Compares two profiles function by function, and says which changes exceed the noise. */
#pragma once

#include "query/call_tree.h"
#include "query/noise.h"

/* The values of two-column folded input. */
#define VALUE_BEFORE "before"
#define VALUE_AFTER "after"

/* Fractions of the amount before. A core whose other hardware thread is busy takes 30% to 40%
 * longer. */
#define DIFF_DEFAULT_DRIFT 0.4
#define DIFF_DEFAULT_TOLERANCE 0.05

struct diff_input {
    /* With DETAIL_SAMPLES, the order of the samples sharpens the test. Both may be one query. */
    const struct query *query;
    uint32_t type;
    /* What to call it. */
    const char *title;
};

struct diff_options {
    /* Scales the amounts before to the total after, so that shares are compared. */
    bool normalize;
    /* As in struct noise_model, but as fractions. */
    double max_drift, tolerance;
};

enum measure {
    MEASURE_SELF,
    MEASURE_TOTAL,
    MEASURE_COUNT,
};

struct change {
    /* By side; scaled if the comparison is normalised. */
    double amount[2];
    struct judgement judgement;
};

struct function_change {
    uint32_t name;
    struct change of[MEASURE_COUNT];
    /* It ran in one stretch of the run, not in turns with the rest. */
    bool is_phase;
};

struct diff_side {
    struct diff_input input;
    /* The value that counts the samples, if `has_counts`. */
    bool has_counts;
    uint32_t count_type;
    /* 0, but for allocations: then that value is in bytes, and so many make a sample. Their samples
     * weigh unequally, so `samples` is how many equal ones would be as precise. */
    double spacing;
    double samples;
    id_list name_of_frame;
};

struct name_traits {
    /* A process or a thread has this name; a function in the kernel has it. */
    bool lead, kernel;
    /* What runs under it is the machine's work, not the program's. */
    bool interrupt;
};

/* A zeroed one is empty. */
struct diff {
    struct diff_options options;
    struct diff_side sides[2];
    /* The names of both sides, without what a rebuild changes. */
    struct intern_table names;
    /* By name. */
    VEC(struct name_traits) traits;
    /* By side: the names of a program that was renamed, which goes by the latter. Else both 0. */
    uint32_t renamed[2];

    /* What the amounts before were multiplied by. */
    double scale;
    /* By what fraction the unchanged functions moved; NAN if they are no measure of the machine. */
    double drift;
    struct change whole;
    /* The significant ones first, and the greatest changes first among those and among the rest. */
    VEC(struct function_change) functions;
    size_t significant_count;
    /* By name: its index in `functions`, plus one; 0 for none. */
    id_list place_of_name;
};

/* The queries must outlive `ret`, which is released with diff_deinit() on failure too. */
MUST_USE struct error *diff_compare(const struct diff_input inputs[2], struct diff_options options,
                                    struct diff *ret);
void diff_deinit(struct diff *diff);

/* Whether the query is two-column folded input; if so, gives its two values. */
bool diff_find_columns(const struct query *query, uint32_t ret[2]);

/* The value that counts the samples of the value `type`, which may be that one itself. */
bool diff_find_counts(const struct query *query, uint32_t type, uint32_t *ret);

static inline double diff_row_samples(const struct diff_side *side, size_t row)
{
    double count = side->has_counts
                       ? aggregate_amount(&side->input.query->aggregate, row, side->count_type)
                       : 0;
    return side->spacing ? count / side->spacing : count;
}

static inline const char *diff_name(const struct diff *diff, uint32_t name)
{
    return intern_get(&diff->names, name);
}

static inline const char *diff_unit(const struct diff *diff)
{
    return query_value_unit(diff->sides[AFTER].input.query, diff->sides[AFTER].input.type);
}

/* NULL if the name is no function's. */
static inline const struct function_change *diff_function(const struct diff *diff, uint32_t name)
{
    uint32_t place = diff->place_of_name.items[name];
    return place ? &diff->functions.items[place - 1] : NULL;
}

static inline bool function_change_is_significant(const struct function_change *function)
{
    return function->of[MEASURE_SELF].judgement.significant ||
           function->of[MEASURE_TOTAL].judgement.significant;
}

/* "appeared" or "vanished", however few its samples; else "grew" or "shrank" if that is
 * significant, and "same" if not. */
const char *function_change_status(const struct function_change *function);

/* The significant excess of `change`, as a fraction of its amount before or of 1% of the whole
 * before, whichever is more. 0 if it is not significant. */
double diff_growth(const struct diff *diff, const struct change *change);

struct tree_column diff_column(const struct diff *diff, enum side side);
