#include "counter/supply.h"

#include <sched.h>

#include "counter/generic.h"

#define NO_PMU "this machine offers no hardware counters, as is usual in a virtual machine"
#define NO_CPUS "this user may not count all that runs on a CPU; run with sudo"
#define NO_KERNEL "this user may not count in the kernel; run with sudo"

static bool may_count_cpus(void)
{
    struct perf_event_attr attr = {PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY,
                                   .disabled = 1};
    AUTO_CLOSE int fd = perf_event_open_member(&attr, -1, sched_getcpu(), -1, 0);
    return fd >= 0;
}

static struct event_code instructions(const struct supply *supply)
{
    return (struct event_code){pmu_range_of_kind(&supply->catalog.pmus, PMU_CORE),
                               PERF_TYPE_HARDWARE,
                               {PERF_COUNT_HW_INSTRUCTIONS},
                               .user_only = true};
}

struct error *supply_init(enum target_kind target, struct supply *ret)
{
    ret->plan.catalog = &ret->catalog;
    TRY(event_catalog_init(&ret->catalog));
    ret->access = perf_probe();
    ret->may_count_cpus = ret->access.kernel && may_count_cpus();
    if (ret->access.refusal)
        ret->no_events = perf_refusal_reason(ret->access.refusal);
    else if (!target_is_tasks(target) && !ret->may_count_cpus)
        ret->no_events = NO_CPUS;
    struct group anchor = {.count = 1, .events = {instructions(ret)}};
    TRY_ALLOC(vec_reserve(&ret->held, 1));
    ret->held.count = !ret->no_events && !group_open(&anchor, &ret->catalog.pmus, 0,
                                                     (struct group_place){0, -1}, ret->held.items);
    bool has_pmu = ret->held.count || ret->catalog.pmus.lists_core;
    ret->no_hardware = ret->no_events || has_pmu ? ret->no_events : NO_PMU;
    return NULL;
}

struct error *supply_reserve(struct supply *supply, const struct group *group)
{
    for (uint32_t i = 0; group->count && !supply->no_hardware && i < group->pmus.count; i++) {
        TRY_ALLOC(vec_reserve(&supply->held, supply->held.count + group->count));
        int *fds = supply->held.items + supply->held.count;
        if (group_open(group, &supply->catalog.pmus, group->pmus.first + i,
                       (struct group_place){0, -1, .is_pinned = true}, fds))
            continue;
        supply->held.count += group->count;
        perf_event_enable(*fds);
    }
    return NULL;
}

void supply_release(struct supply *supply)
{
    while (supply->held.count)
        close(supply->held.items[--supply->held.count]);
}

void supply_deinit(struct supply *supply)
{
    supply_release(supply);
    vec_deinit(&supply->held);
    plan_deinit(&supply->plan);
    event_catalog_deinit(&supply->catalog);
    intern_table_deinit(&supply->spellings);
    vec_deinit(&supply->offers);
    arena_deinit(&supply->texts);
}

static const char *check(struct supply *supply, struct event_code *code)
{
    enum pmu_kind kind = event_pmu(&supply->catalog.pmus, code)->kind;
    if (kind == PMU_CORE ? supply->no_hardware : supply->no_events)
        return supply->no_hardware;
    if (kind == PMU_UNCORE && !supply->may_count_cpus)
        return NO_CPUS;
    if (!supply->access.kernel) {
        if (kind == PMU_OTHER || code->kernel_only ||
            event_needs_kernel(code->type, code->config[0]))
            return NO_KERNEL;
        code->user_only = true;
    }
    if (kind == PMU_CORE && !supply->has_probed_counters) {
        struct event_code probe = instructions(supply);
        plan_probe_counters(&supply->plan, &probe);
        supply->has_probed_counters = true;
    }
    return kind == PMU_SOFTWARE ? NULL : plan_check_event(&supply->plan, code);
}

static struct error *make_offer(struct supply *supply, const char *spelling, struct offer *ret)
{
    struct error *error = event_resolve(&supply->catalog, spelling, &ret->code);
    if (!error) {
        ret->problem = check(supply, &ret->code);
        return NULL;
    }
    CLEANUP(buffer_deinit) struct buffer text = {0};
    bool unknown = error->kind == ERROR_USAGE;
    if (unknown && supply->no_hardware)
        buffer_printf(&text, "it is no software event, and %s", supply->no_hardware);
    else
        buffer_printf(&text, "%s%s", error->message,
                      unknown ? "; an event file in --metrics-file adds names" : "");
    error_free(error);
    ret->code = (struct event_code){0};
    /* Without a PMU its fields and events are unknown too, but that is not the cause. */
    bool of_pmu = strchr(spelling, '/') || event_table_find(&supply->catalog.table, spelling);
    ret->problem = supply->no_hardware && of_pmu
                       ? supply->no_hardware
                       : arena_copy(&supply->texts, buffer_string(&text), text.size);
    TRY_ALLOC(ret->problem);
    return buffer_check(&text);
}

struct error *supply_find(struct supply *supply, const char *spelling, struct offer *ret)
{
    uint32_t id = intern_find(&supply->spellings, spelling, strlen(spelling));
    if (id != INTERN_ABSENT) {
        *ret = supply->offers.items[id];
        return NULL;
    }
    TRY(make_offer(supply, spelling, ret));
    TRY_ALLOC(vec_reserve(&supply->offers, supply->offers.count + 1));
    TRY(intern(&supply->spellings, spelling, strlen(spelling), &id));
    supply->offers.items[supply->offers.count++] = *ret;
    return NULL;
}
