/* Events that the kernel puts on the counters together or not at all. */
#pragma once

#include "counter/topdown.h"

enum {
    MAX_GROUP_EVENTS = 32
};

/* The first event leads. */
struct group {
    struct pmu_range pmus;
    uint32_t count;
    struct event_code events[MAX_GROUP_EVENTS];
};

/* The index of the event, or the count if it is not there. */
uint32_t group_find(const struct group *group, const struct event_code *code);

/* Adds the event unless it is there, and the leader that it needs. False if the group is full. */
bool group_add(struct group *group, const struct event_catalog *catalog,
               const struct event_code *code);

/* As perf_event_open() takes them. */
struct group_place {
    /* A thread, -1 for any, or with `is_cgroup` a folder's descriptor. */
    int task;
    int cpu;
    bool is_cgroup, from_exec;
    /* It goes before all that can be moved, and no thread inherits it. */
    bool is_pinned;
};

struct group_counts {
    uint64_t count, enabled_ns, running_ns, values[MAX_GROUP_EVENTS];
};

/* Opens the group, not yet enabled, on one of its PMUs. Returns 0 and a descriptor for each event,
 * or an errno and none. */
int group_open(const struct group *group, const struct pmu_list *pmus, uint32_t pmu,
               struct group_place place, int *ret_fds);

/* The totals since the group was opened, with those of the threads that have inherited it. */
bool group_read(const struct group *group, int leader, struct group_counts *ret);

/* Runs the group for a moment on each kind of PMU that it has. Returns 0, the errno of a refusal,
 * or EBUSY if it is accepted but the counters that are free do not suffice. `ret_stuck`, unless it
 * is NULL, gets the number of events that gave 0, or nonsense, for some work. */
int group_try(const struct group *group, const struct pmu_list *pmus, uint32_t *ret_stuck);
