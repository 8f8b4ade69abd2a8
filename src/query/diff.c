#include "query/diff.h"

#include <math.h>

#include "base/macros.h"
#include "model/heap.h"
#include "query/diff_judge.h"
#include "query/diff_names.h"

/* A function smaller than this share of the whole has its growth measured against that share. */
#define SMALL_SHARE 0.01

void diff_deinit(struct diff *diff)
{
    vec_deinit(&diff->sides[BEFORE].name_of_frame);
    vec_deinit(&diff->sides[AFTER].name_of_frame);
    intern_table_deinit(&diff->names);
    vec_deinit(&diff->traits);
    vec_deinit(&diff->functions);
    vec_deinit(&diff->place_of_name);
}

bool diff_find_columns(const struct query *query, uint32_t ret[2])
{
    return query_find_value(query, VALUE_BEFORE, &ret[BEFORE]) &&
           query_find_value(query, VALUE_AFTER, &ret[AFTER]);
}

bool diff_find_counts(const struct query *query, uint32_t type, uint32_t *ret)
{
    const char *name = query_value_name(query, type), *dash = strrchr(name, '-');
    const int stems[] = {(int)strlen(name), dash ? (int)(dash - name) : 0};
    for (size_t i = 0; i < ARRAY_SIZE(stems); i++) {
        char candidate[256];
        snprintf(candidate, sizeof(candidate), "%.*s-samples", stems[i], name);
        /* Of "cpu-time" the stem counts; of "page-faults" it does not. */
        bool applies = !i || strcmp(query_value_unit(query, type), UNIT_COUNT) != 0;
        if (applies && query_find_value(query, candidate, ret))
            return true;
    }
    *ret = type;
    return !strcmp(query_value_unit(query, type), UNIT_COUNT) ||
           query_find_value(query, "samples", ret);
}

struct tree_column diff_column(const struct diff *diff, enum side side)
{
    const struct diff_side *of = &diff->sides[side];
    return (struct tree_column){of->input.query, of->name_of_frame.items, of->input.type,
                                side == BEFORE ? diff->scale : 1};
}

/* The counts of allocations are estimates of blocks, not samples. Those are taken by bytes. */
static void count_heap_samples(struct diff_side *side, const char *sizes)
{
    const struct query *query = side->input.query;
    const char *spacing = run_info_fact(&query->profile.run, FACT_ALLOC_SPACING);
    side->has_counts = spacing && query_find_value(query, sizes, &side->count_type);
    if (!side->has_counts)
        return;
    side->spacing = fmax(1, strtod(spacing, NULL));
    double total = 0, variance = 0;
    for (size_t row = 0; row < query->aggregate.rows.count; row++) {
        double amount = aggregate_amount(&query->aggregate, row, side->input.type);
        double samples = diff_row_samples(side, row);
        total += amount;
        variance += samples > 0 ? amount * amount / samples : 0;
    }
    side->samples = variance > 0 ? total * total / variance : 0;
}

static void count_samples(struct diff_side *side)
{
    const struct query *query = side->input.query;
    const char *sizes = heap_value_in_bytes(query_value_name(query, side->input.type));
    if (sizes)
        count_heap_samples(side, sizes);
    else if ((side->has_counts = diff_find_counts(query, side->input.type, &side->count_type)))
        side->samples = aggregate_total(&query->aggregate, side->count_type);
}

/* Sets the totals and the scale. */
static struct noise_model size_up(struct diff *diff)
{
    double *totals = diff->whole.amount, sizes[2] = {0};
    for (enum side which = BEFORE; which <= AFTER; which++) {
        struct diff_side *side = &diff->sides[which];
        const struct query *query = side->input.query;
        totals[which] = aggregate_total(&query->aggregate, side->input.type);
        count_samples(side);
        if (side->samples > 0 && totals[which] > 0)
            sizes[which] = totals[which] / side->samples;
    }
    bool normalize = diff->options.normalize && totals[BEFORE] > 0 && totals[AFTER] > 0;
    diff->scale = normalize ? totals[AFTER] / totals[BEFORE] : 1;
    totals[BEFORE] = normalize ? totals[AFTER] : totals[BEFORE];
    sizes[BEFORE] *= diff->scale;
    return (struct noise_model){
        /* An empty side borrows from the other. */
        .sample_size = {sizes[BEFORE] ? sizes[BEFORE] : sizes[AFTER],
                        sizes[AFTER] ? sizes[AFTER] : sizes[BEFORE]},
        .max_drift = normalize ? INFINITY : log1p(diff->options.max_drift),
        .tolerance = log1p(diff->options.tolerance),
    };
}

/* Greater comes first. Callers grow with their callee, but less in proportion. */
static void rank(const struct function_change *function, double ret[3])
{
    const struct change *self = &function->of[MEASURE_SELF], *total = &function->of[MEASURE_TOTAL];
    bool by_total = total->judgement.significant && !self->judgement.significant;
    ret[0] = 2 * self->judgement.significant + by_total;
    ret[1] = by_total ? total->judgement.score : fabs(self->amount[AFTER] - self->amount[BEFORE]);
    ret[2] = fabs(total->amount[AFTER] - total->amount[BEFORE]);
}

static int compare_functions(const void *left, const void *right, void *diff)
{
    const struct function_change *a = left, *b = right;
    double rank_a[3], rank_b[3];
    rank(a, rank_a);
    rank(b, rank_b);
    for (size_t i = 0; i < ARRAY_SIZE(rank_a); i++) {
        if (rank_a[i] != rank_b[i])
            return COMPARE(rank_b[i], rank_a[i]);
    }
    return strcmp(diff_name(diff, a->name), diff_name(diff, b->name));
}

static struct error *sort_functions(struct diff *diff)
{
    if (diff->functions.count)
        qsort_r(diff->functions.items, diff->functions.count, sizeof(struct function_change),
                compare_functions, diff);
    TRY_ALLOC(vec_extend_to(&diff->place_of_name, intern_count(&diff->names)));
    for (size_t i = 0; i < diff->functions.count; i++)
        diff->place_of_name.items[diff->functions.items[i].name] = i + 1;
    return NULL;
}

struct error *diff_compare(const struct diff_input inputs[2], struct diff_options options,
                           struct diff *ret)
{
    *ret = (struct diff){options, {{inputs[BEFORE]}, {inputs[AFTER]}}};
    TRY(diff_align_names(ret));
    TRY(diff_judge(ret, size_up(ret)));
    return sort_functions(ret);
}

const char *function_change_status(const struct function_change *function)
{
    const struct change *self = &function->of[MEASURE_SELF], *total = &function->of[MEASURE_TOTAL];
    if ((total->amount[BEFORE] == 0) != (total->amount[AFTER] == 0))
        return total->amount[BEFORE] == 0 ? "appeared" : "vanished";
    if (!function_change_is_significant(function))
        return "same";
    return (self->judgement.significant ? self : total)->judgement.excess > 0 ? "grew" : "shrank";
}

double diff_growth(const struct diff *diff, const struct change *change)
{
    if (!change->judgement.significant)
        return 0;
    return change->judgement.excess /
           fmax(change->amount[BEFORE], SMALL_SHARE * diff->whole.amount[BEFORE]);
}
