/* Samples are taken at intervals, not at random. A call that lasts many intervals is measured to
 * within one at each end, however long it is; only calls shorter than an interval are counted by
 * chance. So independent samples would overstate the error, often severalfold.
 *
 * Let u1 be the number of a function's samples whose predecessor in the thread is not in it, and u2
 * the same for the sample before that. A long call adds 1 to u1 and 2 to u2, and has a variance of
 * 1/6, that of two uniform rounding errors. Independent samples add their variance to both. The
 * estimate that is right for either, and so for any mix, is (11 u1 - 5 u2) / 6.
 *
 * On a busy machine the intervals are uneven, and a call more often ends in a long one. With
 * amounts w, that multiplies the variance by mean(w^3) / mean(w)^3. */
#include "query/diff_order.h"

#include <math.h>

enum {
    LAGS = 2,
    /* The run is cut into this many stretches, to see when a function ran. */
    STRETCHES = 16,
};

/* One stall of the machine can give a function this share of a run's samples in a row, so order
 * never brings the standard error below it. */
#define STALL_SHARE 0.002

struct counts {
    double samples;
    /* u1 and u2. A sample that stands for several intervals counts once. */
    double starts[LAGS];
    float in_stretch[STRETCHES];
    /* The last walk over a stack that met it, and the last one that did over a new sample's. */
    uint64_t walk, sample_walk;
};

struct recent {
    uint32_t stacks[LAGS];
};

struct order_reader {
    struct sample_sink sink;
    const struct diff_side *side;
    struct counts (*counts)[MEASURE_COUNT];
    /* By thread. */
    struct recent *recent;
    uint64_t walk;
    /* The intervals that the current sample stands for, and all before it. */
    double count, taken;
    /* Of the amounts, and of their cubes. */
    double sum, sum_of_cubes;
    size_t stretch;
    bool unordered;
};

/* `lag` is 0 for the new sample; the walks over its predecessors follow it. */
static void count_once(const struct order_reader *reader, struct counts *counts, int lag)
{
    uint64_t walk = reader->walk;
    if (counts->walk == walk)
        return;
    counts->walk = walk;
    if (!lag) {
        counts->samples += reader->count;
        counts->in_stretch[reader->stretch] += (float)reader->count;
        counts->sample_walk = walk;
        for (size_t i = 0; i < LAGS; i++)
            counts->starts[i]++;
    } else if (counts->sample_walk == walk - lag) {
        counts->starts[lag - 1]--;
    }
}

static void count_stack(struct order_reader *reader, uint32_t leaf, int lag)
{
    const struct profile *profile = &reader->side->input.query->profile;
    reader->walk++;
    for (uint32_t id = leaf; id; id = profile_stack(profile, id).parent) {
        uint32_t name = reader->side->name_of_frame.items[profile_stack(profile, id).frame];
        count_once(reader, &reader->counts[name][MEASURE_TOTAL], lag);
        if (id == leaf)
            count_once(reader, &reader->counts[name][MEASURE_SELF], lag);
    }
}

static double amount_of(const struct sample *sample, uint32_t type)
{
    double amount = 0;
    for (uint32_t i = 0; i < sample->value_count; i++)
        amount += sample->values[i].type == type ? sample->values[i].amount : 0;
    return amount;
}

static struct error *take(struct sample_sink *sink, const struct sample *sample)
{
    struct order_reader *reader = (struct order_reader *)sink;
    double count = amount_of(sample, reader->side->count_type);
    double amount = amount_of(sample, reader->side->input.type);
    if (count != 0 && (count < 1 || amount < 0 || sample->time_ns == SAMPLE_NO_TIME))
        reader->unordered = true;
    if (count == 0 || reader->unordered)
        return NULL;

    struct recent *recent = &reader->recent[sample->thread];
    reader->stretch =
        (size_t)fmax(0, fmin(STRETCHES - 1, STRETCHES * reader->taken / reader->side->samples));
    reader->count = count;
    reader->taken += count;
    reader->sum += amount;
    reader->sum_of_cubes += amount * amount * amount;
    count_stack(reader, sample->stack, 0);
    for (int lag = 1; lag <= LAGS; lag++)
        count_stack(reader, recent->stacks[lag - 1], lag);
    *recent = (struct recent){{sample->stack, recent->stacks[0]}};
    return NULL;
}

/* The total variation distance between when the function ran and when the rest did. */
static double isolation_of(const struct counts *counts, double all)
{
    if (!counts->samples || counts->samples >= all)
        return 0;
    double distance = 0;
    for (size_t i = 0; i < STRETCHES; i++) {
        double own = counts->in_stretch[i];
        distance += fabs(own / counts->samples - (all / STRETCHES - own) / (all - counts->samples));
    }
    return fmin(1, distance / 2);
}

struct error *diff_add_dispersion(const struct diff *diff, enum side side, struct dispersion *ret,
                                  bool *ret_known)
{
    const struct query *query = diff->sides[side].input.query;
    size_t name_count = intern_count(&diff->names);
    AUTO_FREE struct counts *counts = calloc(name_count * MEASURE_COUNT, sizeof(*counts));
    AUTO_FREE struct recent *recent =
        calloc(intern_count(&query->profile.threads), sizeof(*recent));
    TRY_ALLOC(counts && recent);
    struct order_reader reader = {{take}, &diff->sides[side], (void *)counts, recent};
    TRY(sample_log_replay(&query->samples, &reader.sink));

    *ret_known = reader.sum > 0 && !reader.unordered;
    double all = diff->sides[side].samples, stall = STALL_SHARE * all;
    double unevenness = reader.sum_of_cubes * all * all / pow(reader.sum, 3);
    for (size_t i = 0; i < name_count * MEASURE_COUNT && *ret_known; i++) {
        double samples = counts[i].samples, independent = samples * (1 - samples / all);
        double ordered = (11 * counts[i].starts[0] - 5 * counts[i].starts[1]) / 6;
        ret[i].actual += fmin(independent, unevenness * ordered + stall * stall);
        ret[i].independent += independent;
        ret[i].isolation = fmax(ret[i].isolation, isolation_of(&counts[i], all));
    }
    return NULL;
}
