#include "record/gpu/attribution.h"

#include "base/macros.h"

void gpu_attribution_deinit(struct gpu_attribution *attribution)
{
    intern_table_deinit(&attribution->origins);
    vec_deinit(&attribution->sums);
    vec_deinit(&attribution->shares);
}

static struct error *write_sample(struct gpu_attribution *attribution,
                                  const struct gpu_origin *origin, uint32_t stack,
                                  const struct gpu_sum *when, int64_t amount_ns)
{
    struct sample_value value = {attribution->value_type, (double)amount_ns};
    struct sample sample = {when->start_ns,
                            stack,
                            origin->thread,
                            origin->labels,
                            .value_count = 1,
                            .values = &value,
                            .duration_ns = when->end_ns - when->start_ns};
    return amount_ns ? scribe_add_sample(attribution->scribe, &sample) : NULL;
}

static struct error *find_sum(struct gpu_attribution *attribution, const struct gpu_origin *origin,
                              int64_t begin_ns, struct gpu_sum **ret)
{
    uint32_t *index = &attribution->last_sum;
    if (*index >= attribution->sums.count ||
        memcmp(intern_get(&attribution->origins, *index), origin, sizeof(*origin)) != 0)
        TRY(intern(&attribution->origins, origin, sizeof(*origin), index));
    if (*index == attribution->sums.count)
        TRY_ALLOC(vec_push(&attribution->sums, (struct gpu_sum){0, begin_ns, begin_ns}));
    *ret = &attribution->sums.items[*index];
    return NULL;
}

static struct error *add_share(struct gpu_attribution *attribution, struct gpu_sum *sum,
                               uint32_t stack, double weight)
{
    uint32_t at = sum->shares;
    while (at && attribution->shares.items[at - 1].stack != stack)
        at = attribution->shares.items[at - 1].next;
    if (!at) {
        TRY_ALLOC(vec_push(&attribution->shares, (struct gpu_share){0, stack, sum->shares}));
        at = sum->shares = attribution->shares.count;
    }
    attribution->shares.items[at - 1].weight += weight;
    return NULL;
}

struct error *gpu_attribution_add(struct gpu_attribution *attribution,
                                  const struct gpu_charge *charge, int64_t begin_ns,
                                  int64_t duration_ns)
{
    int64_t end_ns = begin_ns + duration_ns;
    if (charge->chance >= 1)
        return write_sample(attribution, &charge->origin, charge->stack,
                            &(struct gpu_sum){0, begin_ns, end_ns}, duration_ns);
    struct gpu_sum *sum;
    TRY(find_sum(attribution, &charge->origin, begin_ns, &sum));
    sum->total_ns += duration_ns;
    sum->start_ns = MIN(sum->start_ns, begin_ns);
    sum->end_ns = MAX(sum->end_ns, end_ns);
    sum->guessed_stack = charge->stack;
    if (charge->chance > 0 && duration_ns)
        TRY(add_share(attribution, sum, charge->stack, (double)duration_ns / charge->chance));
    return NULL;
}

static struct error *share_out(struct gpu_attribution *attribution, const struct gpu_origin *origin,
                               const struct gpu_sum *sum)
{
    if (!sum->shares)
        return write_sample(attribution, origin, sum->guessed_stack, sum, sum->total_ns);
    const struct gpu_share *shares = attribution->shares.items;
    double whole = 0, so_far = 0;
    for (uint32_t at = sum->shares; at; at = shares[at - 1].next)
        whole += shares[at - 1].weight;
    int64_t given_ns = 0;
    for (uint32_t at = sum->shares; at; at = shares[at - 1].next) {
        const struct gpu_share *share = &shares[at - 1];
        so_far += share->weight;
        int64_t due_ns =
            share->next ? (int64_t)((double)sum->total_ns * (so_far / whole)) : sum->total_ns;
        TRY(write_sample(attribution, origin, share->stack, sum, due_ns - given_ns));
        given_ns = due_ns;
    }
    return NULL;
}

struct error *gpu_attribution_flush(struct gpu_attribution *attribution)
{
    for (size_t i = 0; i < attribution->sums.count; i++)
        TRY(share_out(attribution, intern_get(&attribution->origins, i),
                      &attribution->sums.items[i]));
    intern_table_deinit(&attribution->origins);
    attribution->origins = (struct intern_table){0};
    attribution->sums.count = attribution->shares.count = 0;
    return NULL;
}
