#include "cli/metric_counting.h"

#include "metric/evaluator.h"
#include "metric/needs.h"

struct machine {
    const struct metric_set *set;
    struct counting *counting;
};

static bool can_count(void *context, const char *name)
{
    const struct machine *machine = context;
    return counting_has(machine->counting, name, metric_set_encoding(machine->set, name));
}

/* Asking for a counter that cannot be had puts the reason on record. */
static struct error *want(const struct machine *machine, const struct metric_need *need)
{
    CLEANUP(vec_deinit) VEC(struct counter_need) counters = {0};
    VEC_FOREACH (name, &need->counters)
        TRY_ALLOC(vec_push(&counters, (struct counter_need){*name}));
    if (value_lacks_counter(need->outlook))
        TRY_ALLOC(vec_push(&counters, (struct counter_need){need->outlook.cause->name}));
    VEC_FOREACH (counter, &counters)
        counter->encoding = metric_set_encoding(machine->set, counter->name);
    return counters.count ? counting_want(machine->counting, counters.items, counters.count) : NULL;
}

struct error *metric_choice_count(struct metric_choice *choice, struct counting *counting)
{
    VEC_FOREACH (path, &choice->event_files)
        TRY(counting_load_events(counting, *path));
    struct machine machine = {&choice->set, counting};
    CLEANUP(metric_need_list_deinit) metric_need_list needs = {0};
    TRY(metric_needs(&choice->set, &choice->ids, (struct counter_probe){can_count, &machine},
                     &needs));
    VEC_FOREACH (need, &needs)
        TRY(want(&machine, need));
    return NULL;
}
