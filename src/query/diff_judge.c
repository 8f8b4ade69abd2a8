/* A machine's speed differs from run to run, so each function is measured against a reference: the
 * stacks that did not change. It starts as the whole profile. The clearest change is taken out of
 * it, with all that moved the same way, and the rest are tested again, until none is left. */
#include "query/diff_judge.h"

#include <math.h>

#include "query/diff_order.h"

/* The chance of any false alarm in a comparison. Half goes to self and half to total, and each
 * function gets the part that its size earns it. */
#define RISK 0.05
/* See claim_of(). */
#define LEAST_CLAIM 0.05
/* Small functions differ between runs by far more than the tolerance, and most of all the kernel's,
 * which pay for the state of memory. So a change must also exceed the tolerance of this share of
 * the whole. */
#define LEAST_SHARE 0.1
#define LEAST_KERNEL_SHARE 0.5
/* Outside the kernel it is enough to be this many times what any unchanged function moved, and
 * this many samples. */
#define LEAST_OVER_SCATTER 3
#define LEAST_SAMPLES 100
/* Functions with less of the whole than this make up its varied code. */
#define VARIED_SHARE 0.05
/* In varied code a tiny function strays this far from run to run, with where its data happens to
 * lie. One with LARGE_SHARE of the whole averages that out. */
#define SMALL_STRAY 0.2
#define LARGE_SHARE 0.25
/* The isolation from which a function counts as a phase. */
#define PHASE_ISOLATION 0.7
/* The drift that is usual, by which to choose between two explanations of one change. */
#define USUAL_DRIFT 0.05

enum {
    MAX_ROUNDS = 6
};

/* One measure of one function. */
struct tally {
    /* By side. `amount` is all that is shown, and `tested` that without interrupts. */
    double amount[2], tested[2], in_reference[2];
    double samples;
    /* Of `tested`, for allocations alone. */
    double variance;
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
    /* By measure: the sum of claim_of(). */
    double claims[MEASURE_COUNT];
    double reference[2];
    /* The share of varied code, which a busy machine slows unevenly. */
    double variety;
    /* The least change that is reported outside the kernel. */
    double least_change;
    uint64_t visit;
};

static void comparison_deinit(struct comparison *comparison)
{
    vec_deinit(&comparison->tallies);
    vec_deinit(&comparison->dispersions);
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
        double samples = diff_row_samples(side, row);
        if (amount == 0)
            continue;
        TRY(list_tallies(comparison, side, aggregate->rows.items[row].stack, &met));
        bool tested = true, steady = amount > 0 && (samples > 0 || !side->has_counts);
        VEC_FOREACH (index, &met) {
            tested &= !comparison->diff->traits.items[*index / MEASURE_COUNT].interrupt;
            steady &= tested && !comparison->tallies.items[*index].changed;
        }
        VEC_FOREACH (index, &met) {
            struct tally *tally = &comparison->tallies.items[*index];
            tally->amount[which] += amount;
            tally->tested[which] += tested ? amount : 0;
            tally->in_reference[which] += steady ? amount : 0;
            tally->samples += tested ? samples : 0;
            tally->variance +=
                tested && side->spacing && samples > 0 ? amount * amount / samples : 0;
        }
        comparison->reference[which] += steady ? amount : 0;
    }
    return NULL;
}

/* How much of the risk a function earns. One that holds nearly everything, as main does, can hardly
 * move against the rest, so it needs little. */
static double claim_of(const struct comparison *comparison, const struct tally *tally)
{
    const double *all = comparison->diff->whole.amount;
    double size = fabs(tally->tested[BEFORE]) + fabs(tally->tested[AFTER]);
    return size * fmax(1 - size / (fabs(all[BEFORE]) + fabs(all[AFTER])), LEAST_CLAIM);
}

static struct error *tally_all(struct comparison *comparison)
{
    VEC_FOREACH (tally, &comparison->tallies)
        *tally = (struct tally){.changed = tally->changed};
    memset(comparison->claims, 0, sizeof(comparison->claims));
    memset(comparison->reference, 0, sizeof(comparison->reference));
    TRY(tally_side(comparison, BEFORE));
    TRY(tally_side(comparison, AFTER));
    for (size_t i = 0; i < comparison->tallies.count; i++)
        comparison->claims[i % MEASURE_COUNT] +=
            claim_of(comparison, &comparison->tallies.items[i]);
    return NULL;
}

static double variety_of(const struct comparison *comparison)
{
    double whole = comparison->reference[BEFORE] + comparison->reference[AFTER], varied = 0;
    for (size_t i = MEASURE_SELF; i < comparison->tallies.count; i += MEASURE_COUNT) {
        const double *own = comparison->tallies.items[i].in_reference;
        if (own[BEFORE] + own[AFTER] < VARIED_SHARE * whole)
            varied += own[BEFORE] + own[AFTER];
    }
    return whole > 0 ? varied / whole : 0;
}

/* Varied code may also stray by as much as everything else has moved, changed or not. */
static double unevenness_for(const struct comparison *comparison, const struct tally *tally)
{
    const double *all = comparison->diff->whole.amount;
    double moved = log((all[AFTER] - tally->amount[AFTER]) / (all[BEFORE] - tally->amount[BEFORE]));
    double stray = SMALL_STRAY * fmax(0, 1 - tally->amount[BEFORE] / all[BEFORE] / LARGE_SHARE);
    return comparison->variety * (stray + fmin(fabs(moved), comparison->model.max_drift));
}

static struct judgement judge(const struct comparison *comparison, size_t index)
{
    const struct tally *tally = &comparison->tallies.items[index];
    double share_of_risk = claim_of(comparison, tally) / comparison->claims[index % MEASURE_COUNT];
    struct evidence evidence = {
        .amount = {tally->tested[BEFORE], tally->tested[AFTER]},
        .reference = {comparison->reference[BEFORE], comparison->reference[AFTER]},
        .shared = {tally->in_reference[BEFORE], tally->in_reference[AFTER]},
        .samples = tally->variance
                       ? pow(tally->tested[BEFORE] + tally->tested[AFTER], 2) / tally->variance
                       : tally->samples,
        .dispersion = 1,
        .risk = RISK / MEASURE_COUNT * share_of_risk,
    };
    if (comparison->dispersions.count && comparison->dispersions.items[index].actual > 0) {
        struct dispersion dispersion = comparison->dispersions.items[index];
        evidence.dispersion = dispersion.actual / dispersion.independent;
        /* Normalised, the reference has no drift, and the rest only mirrors the part. */
        if (!comparison->diff->options.normalize) {
            evidence.isolation = dispersion.isolation;
            evidence.unevenness = unevenness_for(comparison, tally);
        }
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
    /* A small rest is a poor witness: it stands for the machine only if it moved less. */
    double allowed = own[BEFORE] > 4 * rest[BEFORE] ? 0 : comparison->model.max_drift;
    if (drift > fmax(allowed, fabs(log(all[AFTER] / all[BEFORE]))))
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

static double least_change_of(const struct comparison *comparison)
{
    const struct diff *diff = comparison->diff;
    double least = LEAST_SAMPLES * comparison->model.sample_size[BEFORE];
    for (size_t i = MEASURE_SELF; i < comparison->tallies.count; i += MEASURE_COUNT) {
        struct judgement judgement = judge(comparison, i);
        if (!judgement.significant)
            least = fmax(least, LEAST_OVER_SCATTER * fabs(judgement.excess));
    }
    return fmin(least, diff->options.tolerance * LEAST_SHARE * diff->whole.amount[BEFORE]);
}

/* A change too small to report is still kept out of the reference, so this comes last. */
static struct change conclude(const struct comparison *comparison, size_t index)
{
    const struct diff *diff = comparison->diff;
    const double *amount = comparison->tallies.items[index].amount;
    double least = diff->traits.items[index / MEASURE_COUNT].kernel
                       ? diff->options.tolerance * LEAST_KERNEL_SHARE * diff->whole.amount[BEFORE]
                       : comparison->least_change;
    struct judgement judgement = judge(comparison, index);
    judgement.significant &= fabs(judgement.excess) >= least;
    judgement.detectable = fmax(judgement.detectable, least / amount[BEFORE]);
    return (struct change){{amount[BEFORE], amount[AFTER]}, judgement};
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
        function.is_phase =
            comparison->dispersions.count &&
            comparison->dispersions.items[name * MEASURE_COUNT + MEASURE_TOTAL].isolation >
                PHASE_ISOLATION;
        TRY_ALLOC(vec_push(&diff->functions, function));
        diff->significant_count += function_change_is_significant(&function);
    }
    return NULL;
}

static struct error *measure_dispersions(struct comparison *comparison)
{
    TRY_ALLOC(vec_extend_to(&comparison->dispersions, comparison->tallies.count));
    bool known = true;
    for (enum side side = BEFORE; side <= AFTER && known; side++) {
        const struct diff_side *of = &comparison->diff->sides[side];
        /* Allocations are sampled at random, so their order tells nothing. */
        known = of->has_counts && !of->spacing;
        if (known)
            TRY(diff_add_dispersion(comparison->diff, side, comparison->dispersions.items, &known));
    }
    if (!known)
        comparison->dispersions.count = 0;
    return NULL;
}

struct error *diff_judge(struct diff *diff, struct noise_model model)
{
    CLEANUP(comparison_deinit) struct comparison comparison = {diff, model};
    TRY_ALLOC(vec_extend_to(&comparison.tallies, intern_count(&diff->names) * MEASURE_COUNT));
    TRY(measure_dispersions(&comparison));

    TRY(tally_all(&comparison));
    comparison.variety = variety_of(&comparison);
    /* Normalised, shares are the question, and each is measured against the whole. */
    for (int round = 0; round < MAX_ROUNDS && !diff->options.normalize; round++) {
        if (!take_out_changes(&comparison))
            break;
        TRY(tally_all(&comparison));
    }
    bool steady =
        !diff->options.normalize && noise_is_steady(&comparison.model, comparison.reference);
    diff->drift = steady ? comparison.reference[AFTER] / comparison.reference[BEFORE] - 1 : NAN;

    struct evidence whole = {
        .amount = {diff->whole.amount[BEFORE], diff->whole.amount[AFTER]},
        .samples = diff->sides[BEFORE].samples + diff->sides[AFTER].samples,
        .dispersion = 1,
        .risk = RISK / MEASURE_COUNT,
    };
    diff->whole.judgement = noise_judge(&comparison.model, &whole);
    comparison.least_change = least_change_of(&comparison);
    return list_functions(&comparison);
}
