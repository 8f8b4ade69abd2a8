#include "metric/needs.h"

#include <math.h>

#include "metric/evaluator.h"

typedef VEC(struct counter_column) column_list;

static bool names_counter(const struct metric_set *set, const struct variable *variable)
{
    double number;
    return value_lacks_counter((struct value){.cause = variable}) &&
           !constants_get_from_user(&set->constants, variable->name, &number);
}

/* The counters that can be had, of all that the wanted metrics might use. */
static struct error *probe_counters(const struct metric_set *set, const metric_ids *wanted,
                                    struct counter_probe probe, column_list *ret)
{
    CLEANUP(map_deinit) struct map asked = {0};
    AUTO_FREE bool *reached = calloc(set->metrics.count + 1, sizeof(bool));
    TRY_ALLOC(reached);
    VEC_FOREACH (id, wanted)
        reached[*id] = true;
    for (size_t place = set->order.count; place--;) {
        const struct metric *metric = &set->metrics.items[set->order.items[place]];
        if (!reached[set->order.items[place]])
            continue;
        if (metric->fallback != METRIC_NONE)
            reached[metric->fallback] = true;
        for (size_t i = 0; i < metric->references.count; i++) {
            const struct variable *variable = &metric->formula.variables.items[i];
            /* The set holds each name once. */
            uint64_t key = (uintptr_t)variable->name;
            if (metric->references.items[i] != METRIC_NONE) {
                reached[metric->references.items[i]] = true;
            } else if (names_counter(set, variable) && map_get(&asked, key) == MAP_ABSENT) {
                TRY_ALLOC(map_put(&asked, key, 0));
                if (probe.can_count(probe.context, variable->name))
                    TRY_ALLOC(vec_push(ret, (struct counter_column){variable->name}));
            }
        }
    }
    return NULL;
}

struct error *metric_needs(const struct metric_set *set, const metric_ids *wanted,
                           struct counter_probe probe, metric_need_list *ret)
{
    CLEANUP(vec_deinit) column_list columns = {0};
    AUTO(evaluator_destroy) struct evaluator *evaluator = NULL;
    CLEANUP(value_basis_deinit) struct value_basis basis = {0};
    TRY(probe_counters(set, wanted, probe, &columns));
    TRY(evaluator_create(set, wanted, columns.items, columns.count, &evaluator));
    evaluator_run(evaluator, NULL, NAN);
    VEC_FOREACH (id, wanted) {
        struct metric_need need = {*id, .outlook = evaluator_value(evaluator, *id)};
        TRY_ALLOC(vec_push(ret, need));
        TRY(evaluator_basis(evaluator, *id, &basis));
        for (size_t i = 0; columns.items && i < basis.columns.count; i++)
            TRY_ALLOC(vec_push(&ret->items[ret->count - 1].counters,
                               columns.items[basis.columns.items[i]].name));
    }
    return NULL;
}

void metric_need_list_deinit(metric_need_list *needs)
{
    VEC_FOREACH (need, needs)
        vec_deinit(&need->counters);
    vec_deinit(needs);
}
