#include "query/settle.h"

#include "base/cleanup.h"
#include "base/intern.h"

/* Names a sample that is taken back. It has no padding. */
struct original {
    int64_t time_ns;
    uint32_t stack, thread, labels, zero;
};

struct settlement {
    struct sample_sink sink, *next;
    struct intern_table originals;
    /* By value type, then by original: what is still to be added to it. Each may be short. */
    VEC(VEC(double)) owed;
    VEC(struct sample_value) values;
};

static void settlement_deinit(struct settlement *settlement)
{
    intern_table_deinit(&settlement->originals);
    VEC_FOREACH (amounts, &settlement->owed)
        vec_deinit(amounts);
    vec_deinit(&settlement->owed);
    vec_deinit(&settlement->values);
}

static struct original original_of(const struct sample *sample)
{
    int64_t time_ns = (int64_t)((uint64_t)sample->time_ns + (uint64_t)sample->duration_ns);
    return (struct original){time_ns, sample->stack, sample->thread, sample->labels};
}

static struct error *owe(struct settlement *settlement, uint32_t id, const struct sample *sample)
{
    for (uint32_t i = 0; i < sample->value_count; i++) {
        size_t type = sample->values[i].type;
        TRY_ALLOC(vec_extend_to(&settlement->owed, type + 1) &&
                  vec_extend_to(&settlement->owed.items[type], (size_t)id + 1));
        settlement->owed.items[type].items[id] += sample->values[i].amount;
    }
    return NULL;
}

static struct error *collect(struct sample_sink *sink, const struct sample *sample)
{
    struct settlement *settlement = (struct settlement *)sink;
    if (sample->duration_ns >= 0)
        return NULL;
    struct original original = original_of(sample);
    uint32_t id;
    TRY(intern(&settlement->originals, &original, sizeof(original), &id));
    return owe(settlement, id, sample);
}

/* The first sample of an original to come by pays all that is owed. */
static struct error *pay(struct sample_sink *sink, const struct sample *sample)
{
    struct settlement *settlement = (struct settlement *)sink;
    struct original original = original_of(sample);
    uint32_t id = sample->duration_ns > 0
                      ? INTERN_ABSENT
                      : intern_find(&settlement->originals, &original, sizeof(original));
    if (id == INTERN_ABSENT)
        return settlement->next->take(settlement->next, sample);
    if (!sample->duration_ns)
        TRY(owe(settlement, id, sample));

    settlement->values.count = 0;
    for (uint32_t type = 0; type < settlement->owed.count; type++) {
        if (id >= settlement->owed.items[type].count)
            continue;
        double *amount = &settlement->owed.items[type].items[id];
        TRY_ALLOC(*amount == 0 ||
                  vec_push(&settlement->values, (struct sample_value){type, *amount}));
        *amount = 0;
    }
    struct sample settled = {original.time_ns,         sample->stack,
                             sample->thread,           sample->labels,
                             settlement->values.count, settlement->values.items};
    return settled.value_count ? settlement->next->take(settlement->next, &settled) : NULL;
}

struct error *sample_log_replay_settled(const struct sample_log *log, struct sample_sink *next)
{
    if (!log->takes_back)
        return sample_log_replay(log, next);
    CLEANUP(settlement_deinit) struct settlement settlement = {{collect}, next};
    TRY(sample_log_replay(log, &settlement.sink));
    settlement.sink.take = pay;
    return sample_log_replay(log, &settlement.sink);
}
