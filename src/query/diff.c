/* A machine's speed differs from run to run, so each function is measured against a reference: the
 * stacks that did not change. It starts as the whole profile. The clearest change is taken out of
 * it, with all that moved the same way, and the rest are tested again, until none is left. */
#include "query/diff.h"

#include <math.h>

#include "base/macros.h"
#include "query/diff_names.h"
#include "query/diff_order.h"

/* The chance of any false alarm in a comparison. Half goes to self and half to total, and each
 * function gets the part that its size earns it. */
#define RISK 0.05
/* A function smaller than this share of the whole has its growth measured against that share. */
#define SMALL_SHARE 0.01
/* Small functions differ between runs by far more than the tolerance, and most of all the kernel's,
 * which pay for interrupts and for the state of memory. So a change must also exceed the tolerance
 * of this share of the whole. */
#define LEAST_SHARE 0.1
#define LEAST_KERNEL_SHARE 0.5
/* The drift that is usual, by which to choose between two explanations of one change. */
#define USUAL_DRIFT 0.05

enum {
    MAX_ROUNDS = 6
};

/* One measure of one function. */
struct tally {
    double amount[2], in_reference[2], samples;
    /* Its stacks are out of the reference. */
    bool changed;
    /* The last visit of a row that met it. */
    uint64_t visit;
};

struct comparison {
    struct diff *diff;
    struct noise_model model;
    /* Both at [name * MEASURE_COUNT + measure]. `dispersions` is empty if they are not known. */
    VEC(struct tally) tallies;
    VEC(struct dispersion) dispersions;
    double measure_sums[MEASURE_COUNT];
    double reference[2];
    uint64_t visit;
};

static void comparison_deinit(struct comparison *comparison)
{
    vec_deinit(&comparison->tallies);
    vec_deinit(&comparison->dispersions);
}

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

/* Replaces `ret` with the tallies that a stack adds to, each once. */
static struct error *list_tallies(struct comparison *comparison, const struct diff_side *side,
                                  uint32_t leaf, id_list *ret)
{
    const struct profile *profile = &side->input.query->profile;
    uint64_t visit = ++comparison->visit;
    ret->count = 0;
    for (uint32_t id = leaf; id; id = profile_stack(profile, id).parent) {
        uint32_t first =
            side->name_of_frame.items[profile_stack(profile, id).frame] * MEASURE_COUNT;
        if (id == leaf)
            TRY_ALLOC(vec_push(ret, first + MEASURE_SELF));
        struct tally *total = &comparison->tallies.items[first + MEASURE_TOTAL];
        if (total->visit != visit)
            TRY_ALLOC(vec_push(ret, first + MEASURE_TOTAL));
        total->visit = visit;
    }
    return NULL;
}

static struct error *tally_side(struct comparison *comparison, enum side which)
{
    const struct diff_side *side = &comparison->diff->sides[which];
    const struct aggregate *aggregate = &side->input.query->aggregate;
    double scale = which == BEFORE ? comparison->diff->scale : 1;
    CLEANUP(vec_deinit) id_list met = {0};
    for (size_t row = 0; row < aggregate->rows.count; row++) {
        double amount = scale * aggregate_amount(aggregate, row, side->input.type);
        double samples = side->has_counts ? aggregate_amount(aggregate, row, side->count_type) : 0;
        if (amount == 0)
            continue;
        TRY(list_tallies(comparison, side, aggregate->rows.items[row].stack, &met));
        bool steady = amount > 0 && (samples > 0 || !side->has_counts);
        VEC_FOREACH (index, &met)
            steady &= !comparison->tallies.items[*index].changed;
        VEC_FOREACH (index, &met) {
            struct tally *tally = &comparison->tallies.items[*index];
            tally->amount[which] += amount;
            tally->in_reference[which] += steady ? amount : 0;
            tally->samples += samples;
            comparison->measure_sums[*index % MEASURE_COUNT] += fabs(amount);
        }
        comparison->reference[which] += steady ? amount : 0;
    }
    return NULL;
}

static struct error *tally_all(struct comparison *comparison)
{
    VEC_FOREACH (tally, &comparison->tallies)
        *tally = (struct tally){.changed = tally->changed};
    memset(comparison->measure_sums, 0, sizeof(comparison->measure_sums));
    memset(comparison->reference, 0, sizeof(comparison->reference));
    TRY(tally_side(comparison, BEFORE));
    return tally_side(comparison, AFTER);
}

static struct judgement judge(const struct comparison *comparison, size_t index)
{
    const struct tally *tally = &comparison->tallies.items[index];
    double size = tally->amount[BEFORE] + tally->amount[AFTER];
    struct evidence evidence = {
        .amount = {tally->amount[BEFORE], tally->amount[AFTER]},
        .reference = {comparison->reference[BEFORE], comparison->reference[AFTER]},
        .shared = {tally->in_reference[BEFORE], tally->in_reference[AFTER]},
        .samples = tally->samples,
        .dispersion = 1,
        .risk = RISK / MEASURE_COUNT * size / comparison->measure_sums[index % MEASURE_COUNT],
    };
    if (comparison->dispersions.count && comparison->dispersions.items[index].actual > 0) {
        struct dispersion dispersion = comparison->dispersions.items[index];
        evidence.dispersion = dispersion.actual / dispersion.independent;
        /* Normalised, the reference has no drift, and the rest only mirrors the part. */
        evidence.isolation = comparison->diff->options.normalize ? 0 : dispersion.isolation;
    }
    return noise_judge(&comparison->model, &evidence);
}

/* How well a change of this tally alone explains the data; -INFINITY if it does not. When one of
 * two functions grows the other loses share, so the drift that the rest would be left with counts
 * too. */
static double merit(const struct comparison *comparison, size_t index, struct judgement judgement)
{
    const double *all = comparison->reference, *own = comparison->tallies.items[index].in_reference;
    double rest[2] = {all[BEFORE] - own[BEFORE], all[AFTER] - own[AFTER]};
    if (!judgement.significant || own[BEFORE] + own[AFTER] == 0 || rest[BEFORE] <= 0 ||
        rest[AFTER] <= 0)
        return -INFINITY;
    double drift = fabs(log(rest[AFTER] / rest[BEFORE]));
    if (drift > fmax(comparison->model.max_drift, fabs(log(all[AFTER] / all[BEFORE]))))
        return -INFINITY;
    return pow(judgement.score, 2) - pow(drift / USUAL_DRIFT, 2);
}

/* False if no change is left in the reference. */
static bool take_out_changes(struct comparison *comparison)
{
    size_t best = 0;
    double best_merit = -INFINITY;
    for (size_t i = 0; i < comparison->tallies.count; i++) {
        double its_merit = merit(comparison, i, judge(comparison, i));
        if (its_merit > best_merit) {
            best = i;
            best_merit = its_merit;
        }
    }
    if (best_merit == -INFINITY)
        return false;
    comparison->tallies.items[best].changed = true;
    bool grew = judge(comparison, best).excess > 0;
    for (size_t i = MEASURE_SELF; i < comparison->tallies.count; i += MEASURE_COUNT) {
        struct judgement judgement = judge(comparison, i);
        if ((judgement.excess > 0) == grew && merit(comparison, i, judgement) > -INFINITY)
            comparison->tallies.items[i].changed = true;
    }
    return true;
}

/* A change too small to report is still kept out of the reference, so this comes last. */
static struct change conclude(const struct comparison *comparison, size_t index)
{
    const struct diff *diff = comparison->diff;
    const double *amount = comparison->tallies.items[index].amount;
    bool in_kernel = diff->traits.items[index / MEASURE_COUNT].kernel;
    double least = diff->options.tolerance * diff->whole.amount[BEFORE] *
                   (in_kernel ? LEAST_KERNEL_SHARE : LEAST_SHARE);
    struct judgement judgement = judge(comparison, index);
    judgement.significant &= fabs(judgement.excess) >= least;
    judgement.detectable = fmax(judgement.detectable, least / amount[BEFORE]);
    return (struct change){{amount[BEFORE], amount[AFTER]}, judgement};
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

static struct error *list_functions(const struct comparison *comparison)
{
    struct diff *diff = comparison->diff;
    for (uint32_t name = 0; name < intern_count(&diff->names); name++) {
        const struct tally *tallies = &comparison->tallies.items[name * MEASURE_COUNT];
        const double *total = tallies[MEASURE_TOTAL].amount;
        /* Against a recording, the first frame of folded stacks is the process, not a new function.
         */
        bool is_process = diff->traits.items[name].lead && !tallies[MEASURE_SELF].samples &&
                          (total[BEFORE] == 0 || total[AFTER] == 0);
        if (!tallies[MEASURE_TOTAL].visit || is_process)
            continue;
        struct function_change function = {name};
        for (size_t i = 0; i < MEASURE_COUNT; i++)
            function.of[i] = conclude(comparison, name * MEASURE_COUNT + i);
        TRY_ALLOC(vec_push(&diff->functions, function));
        diff->significant_count += function_change_is_significant(&function);
    }
    if (diff->functions.count)
        qsort_r(diff->functions.items, diff->functions.count, sizeof(struct function_change),
                compare_functions, diff);
    TRY_ALLOC(vec_extend_to(&diff->place_of_name, intern_count(&diff->names)));
    for (size_t i = 0; i < diff->functions.count; i++)
        diff->place_of_name.items[diff->functions.items[i].name] = i + 1;
    return NULL;
}

/* Sets the totals, the scale and the model. */
static void size_up(struct comparison *comparison)
{
    struct diff *diff = comparison->diff;
    double *totals = diff->whole.amount, sizes[2] = {0};
    for (enum side which = BEFORE; which <= AFTER; which++) {
        struct diff_side *side = &diff->sides[which];
        const struct query *query = side->input.query;
        totals[which] = aggregate_total(&query->aggregate, side->input.type);
        side->has_counts = diff_find_counts(query, side->input.type, &side->count_type);
        side->samples = side->has_counts ? aggregate_total(&query->aggregate, side->count_type) : 0;
        if (side->samples > 0 && totals[which] > 0)
            sizes[which] = totals[which] / side->samples;
    }
    bool normalize = diff->options.normalize && totals[BEFORE] > 0 && totals[AFTER] > 0;
    diff->scale = normalize ? totals[AFTER] / totals[BEFORE] : 1;
    totals[BEFORE] = normalize ? totals[AFTER] : totals[BEFORE];
    sizes[BEFORE] *= diff->scale;
    comparison->model = (struct noise_model){
        /* An empty side borrows from the other. */
        .sample_size = {sizes[BEFORE] ? sizes[BEFORE] : sizes[AFTER],
                        sizes[AFTER] ? sizes[AFTER] : sizes[BEFORE]},
        .max_drift = normalize ? INFINITY : log1p(diff->options.max_drift),
        .tolerance = log1p(diff->options.tolerance),
    };
}

static struct error *measure_dispersions(struct comparison *comparison)
{
    TRY_ALLOC(vec_extend_to(&comparison->dispersions, comparison->tallies.count));
    bool known = true;
    for (enum side side = BEFORE; side <= AFTER && known; side++) {
        known = comparison->diff->sides[side].has_counts;
        if (known)
            TRY(diff_add_dispersion(comparison->diff, side, comparison->dispersions.items, &known));
    }
    if (!known)
        comparison->dispersions.count = 0;
    return NULL;
}

struct error *diff_compare(const struct diff_input inputs[2], struct diff_options options,
                           struct diff *ret)
{
    *ret = (struct diff){options, {{inputs[BEFORE]}, {inputs[AFTER]}}};
    TRY(diff_align_names(ret));
    CLEANUP(comparison_deinit) struct comparison comparison = {ret};
    TRY_ALLOC(vec_extend_to(&comparison.tallies, intern_count(&ret->names) * MEASURE_COUNT));
    size_up(&comparison);
    TRY(measure_dispersions(&comparison));

    TRY(tally_all(&comparison));
    /* Normalised, shares are the question, and each is measured against the whole. */
    for (int round = 0; round < MAX_ROUNDS && !options.normalize; round++) {
        if (!take_out_changes(&comparison))
            break;
        TRY(tally_all(&comparison));
    }
    bool steady = !options.normalize && noise_is_steady(&comparison.model, comparison.reference);
    ret->drift = steady ? comparison.reference[AFTER] / comparison.reference[BEFORE] - 1 : NAN;

    struct evidence whole = {
        .amount = {ret->whole.amount[BEFORE], ret->whole.amount[AFTER]},
        .samples = ret->sides[BEFORE].samples + ret->sides[AFTER].samples,
        .dispersion = 1,
        .risk = RISK / MEASURE_COUNT,
    };
    ret->whole.judgement = noise_judge(&comparison.model, &whole);
    return list_functions(&comparison);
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
