#include "counter/meter.h"

#include <errno.h>

#include "base/macros.h"
#include "counter/generic.h"
#include "model/sample.h"

#define NO_CLOCK SIZE_MAX

enum {
    /* How often an attach begins again because a thread has begun meanwhile. */
    MAX_ATTACH_TRIES = 4,
    /* Times that are read one after the other count as equal within this fraction. */
    SAME_TIME_DIVISOR = 200,
};

/* One group on one PMU in one place. */
struct open_group {
    uint32_t planned, pmu;
    struct group_place place;
    size_t first_fd;
    /* For a thread on one CPU the kernel's enabled time is that on any CPU. The true one is the
     * running time of software events in the same place: this is their index. */
    size_t clock;
    uint64_t enabled_ns, running_ns, last_running_ns;
};

static void close_groups(struct meter *meter)
{
    while (meter->fds.count)
        close(meter->fds.items[--meter->fds.count]);
    meter->groups.count = 0;
}

void meter_deinit(struct meter *meter)
{
    close_groups(meter);
    vec_deinit(&meter->groups);
    vec_deinit(&meter->fds);
    vec_deinit(&meter->totals);
    vec_deinit(&meter->refusals);
}

static const struct pmu *pmu_at(const struct meter *meter, uint32_t index)
{
    return &meter->plan->catalog->pmus.all.items[index];
}

static struct error *open_one(struct meter *meter, struct open_group opened)
{
    const struct group *group = &meter->plan->groups.items[opened.planned].group;
    int *refusal = &meter->refusals.items[opened.planned];
    if (*refusal)
        return NULL;
    opened.first_fd = meter->fds.count;
    TRY_ALLOC(vec_reserve(&meter->fds, meter->fds.count + group->count) &&
              vec_reserve(&meter->groups, meter->groups.count + 1));
    int errnum = group_open(group, &meter->plan->catalog->pmus, opened.pmu, opened.place,
                            meter->fds.items + meter->fds.count);
    if (errnum == EMFILE || errnum == ENFILE)
        return error_new("each event takes a descriptor for each thread or CPU. Raise 'ulimit -n', "
                         "or ask for fewer metrics");
    if (errnum) {
        *refusal = errnum == ESRCH ? 0 : errnum;
        return NULL;
    }
    meter->fds.count += group->count;
    meter->groups.items[meter->groups.count++] = opened;
    return NULL;
}

/* Opens all but the uncore. The software events are the plan's first group. */
static struct error *open_place(struct meter *meter, struct group_place place)
{
    size_t first = meter->groups.count, clock = NO_CLOCK;
    for (uint32_t planned = 0; planned < meter->plan->groups.count; planned++) {
        struct pmu_range range = meter->plan->groups.items[planned].group.pmus;
        for (uint32_t index = range.first; index < range.first + range.count; index++) {
            const struct pmu *pmu = pmu_at(meter, index);
            if (pmu->kind == PMU_UNCORE ||
                (place.cpu >= 0 && pmu->cpus.count && !id_list_has(&pmu->cpus, place.cpu)))
                continue;
            TRY(open_one(meter, (struct open_group){planned, index, place, .clock = clock}));
            if (!planned && pmu->kind == PMU_SOFTWARE && meter->groups.count > first &&
                place.task >= 0 && place.cpu >= 0 && !place.is_cgroup)
                clock = first;
        }
    }
    return NULL;
}

static struct error *open_on_cpus(struct meter *meter, const cpu_list *cpus,
                                  struct group_place place)
{
    VEC_FOREACH (cpu, cpus) {
        place.cpu = (int)cpu->cpu;
        TRY(open_place(meter, place));
    }
    return NULL;
}

static struct error *open_thread(struct meter *meter, const struct meter_target *target,
                                 uint32_t tid)
{
    struct group_place place = {(int)tid, -1, .from_exec = target->kind == TARGET_COMMAND};
    return target->by_cpu ? open_on_cpus(meter, target->cpus, place) : open_place(meter, place);
}

/* Of the processes and all their descendants, each once. */
static struct error *list_threads(const id_list *roots, id_list *ret)
{
    CLEANUP(vec_deinit) id_list processes = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    VEC_FOREACH (pid, roots)
        TRY_ALLOC(vec_push(&processes, *pid));
    for (size_t i = 0; i < processes.count; i++) {
        uint32_t pid = processes.items[i];
        if (pid == (uint32_t)getpid() || map_get(&seen, pid) != MAP_ABSENT)
            continue;
        TRY_ALLOC(map_put(&seen, pid, 0));
        TRY(proc_list_threads(pid, ret));
        TRY(proc_list_children(pid, &processes));
    }
    return NULL;
}

/* A thread that begins meanwhile may have inherited all, some or none of the events. Nothing tells
 * which, so the only cure is to begin again. */
static struct error *attach(struct meter *meter, const struct meter_target *target)
{
    for (int tries = 1;; tries++) {
        CLEANUP(vec_deinit) id_list before = {0};
        CLEANUP(vec_deinit) id_list after = {0};
        CLEANUP(map_deinit) struct map opened = {0};
        TRY(list_threads(target->pids, &before));
        VEC_FOREACH (tid, &before) {
            TRY_ALLOC(map_put(&opened, *tid, 0));
            TRY(open_thread(meter, target, *tid));
        }
        TRY(list_threads(target->pids, &after));
        bool any_new = false;
        VEC_FOREACH (tid, &after)
            any_new |= map_get(&opened, *tid) == MAP_ABSENT;
        if (!any_new || tries == MAX_ATTACH_TRIES)
            return NULL;
        close_groups(meter);
    }
}

static struct error *open_uncore(struct meter *meter)
{
    for (uint32_t planned = 0; planned < meter->plan->groups.count; planned++) {
        struct pmu_range range = meter->plan->groups.items[planned].group.pmus;
        for (uint32_t index = range.first;
             index < range.first + range.count && pmu_at(meter, index)->kind == PMU_UNCORE;
             index++) {
            VEC_FOREACH (cpu, &pmu_at(meter, index)->cpus)
                TRY(open_one(meter, (struct open_group){
                                        planned, index, {-1, (int)*cpu}, .clock = NO_CLOCK}));
        }
    }
    return NULL;
}

struct error *meter_open(struct meter *meter, const struct plan *plan,
                         const struct meter_target *target)
{
    meter->plan = plan;
    TRY_ALLOC(vec_extend_to(&meter->refusals, plan->groups.count));
    if (!plan->groups.count)
        return NULL;
    bool cgroup = target->kind == TARGET_CGROUP;
    if (target->kind == TARGET_COMMAND)
        TRY(open_thread(meter, target, target->pids->items[0]));
    else if (target->kind == TARGET_PROCESSES)
        TRY(attach(meter, target));
    else
        TRY(open_on_cpus(meter, target->cpus,
                         (struct group_place){cgroup ? target->cgroup : -1, .is_cgroup = cgroup}));
    TRY(open_uncore(meter));
    TRY_ALLOC(vec_extend_to(&meter->totals, meter->fds.count));
    VEC_FOREACH (opened, &meter->groups) {
        if (!opened->place.from_exec && !meter->refusals.items[opened->planned])
            perf_event_enable(meter->fds.items[opened->first_fd]);
    }
    return NULL;
}

/* A total can dip for a moment, while the counts of a thread that ends move to its parent. */
static int64_t advance(uint64_t *total, uint64_t now)
{
    int64_t increase = MAX((int64_t)(now - *total), 0);
    *total += increase;
    return increase;
}

/* What all readings of a group have in common. */
static struct reading take_times(const struct meter *meter, struct open_group *opened,
                                 const struct group_counts *counts)
{
    const struct pmu *pmu = pmu_at(meter, opened->pmu);
    struct pmu_range range = meter->plan->groups.items[opened->planned].group.pmus;
    struct reading common = {
        .enabled_ns = advance(&opened->enabled_ns, counts->enabled_ns),
        .running_ns = advance(&opened->running_ns, counts->running_ns),
        .cpu = opened->place.cpu,
        .group = (int32_t)opened->planned,
    };
    opened->last_running_ns = common.running_ns;
    if (pmu->kind == PMU_SOFTWARE)
        return (struct reading){.cpu = common.cpu, .group = READING_ANY};
    if (opened->clock != NO_CLOCK) {
        int64_t on_cpu_ns = (int64_t)meter->groups.items[opened->clock].last_running_ns;
        bool same = on_cpu_ns - common.running_ns <= on_cpu_ns / SAME_TIME_DIVISOR;
        common.enabled_ns = same ? common.running_ns : on_cpu_ns;
    } else if (common.cpu < 0 && opened->pmu != range.first) {
        /* A thread's events are enabled on each kind of core for the same time. */
        common.enabled_ns = 0;
    }
    if (pmu->kind == PMU_CORE &&
        range.count < pmu_range_of_kind(&meter->plan->catalog->pmus, PMU_CORE).count)
        common.core_kind = pmu->name;
    return common;
}

static struct error *read_group(struct meter *meter, struct open_group *opened,
                                uint32_t first_series, struct readings *ret)
{
    const struct planned_group *planned = &meter->plan->groups.items[opened->planned];
    struct group_counts counts;
    if (!group_read(&planned->group, meter->fds.items[opened->first_fd], &counts)) {
        meter->incomplete = true;
        return NULL;
    }
    int64_t increases[MAX_GROUP_EVENTS];
    for (uint32_t i = 0; i < planned->group.count; i++)
        increases[i] = advance(&meter->totals.items[opened->first_fd + i], counts.values[i]);
    struct reading part = take_times(meter, opened, &counts);
    VEC_FOREACH (named, &planned->names) {
        const struct event_code *code = &named->code;
        part.name = named->name;
        part.unit = *code->unit                                   ? code->unit
                    : event_is_clock(code->type, code->config[0]) ? UNIT_NANOSECONDS
                                                                  : UNIT_COUNT;
        part.scale = code->scale;
        part.value = increases[group_find(&planned->group, code)];
        TRY(readings_add(ret, first_series++, pmu_at(meter, opened->pmu)->kind == PMU_UNCORE,
                         part));
    }
    return NULL;
}

struct error *meter_read(struct meter *meter, uint32_t first_series, struct readings *ret)
{
    CLEANUP(vec_deinit) id_list series = {0};
    VEC_FOREACH (planned, &meter->plan->groups) {
        TRY_ALLOC(vec_push(&series, first_series));
        first_series += planned->names.count;
    }
    meter->incomplete = false;
    VEC_FOREACH (opened, &meter->groups) {
        if (opened->planned < series.count && !meter->refusals.items[opened->planned])
            TRY(read_group(meter, opened, series.items[opened->planned], ret));
    }
    return NULL;
}
