/* The groups of a plan, open on every thread or CPU of a target. */
#pragma once

#include "counter/plan.h"
#include "counter/reading.h"
#include "counter/target.h"

struct meter_target {
    enum target_kind kind;
    const id_list *pids;
    /* A folder's descriptor, for TARGET_CGROUP. */
    int cgroup;
    const cpu_list *cpus;
    /* Threads are counted on each CPU apart. */
    bool by_cpu;
};

/* A zeroed one is closed. */
struct meter {
    const struct plan *plan;
    VEC(struct open_group) groups;
    VEC(int) fds;
    /* Beside each descriptor, its total so far. */
    VEC(uint64_t) totals;
    /* For each group of the plan, 0 or the errno for which it is not counted. */
    VEC(int) refusals;
    /* The last read has missed a group. */
    bool incomplete;
};

/* Starts to count: at once, or at the exec of a command. `plan` must outlive the meter. */
MUST_USE struct error *meter_open(struct meter *meter, const struct plan *plan,
                                  const struct meter_target *target);
void meter_deinit(struct meter *meter);

/* Adds what has been counted since the last call, in series from `first_series` on. */
MUST_USE struct error *meter_read(struct meter *meter, uint32_t first_series, struct readings *ret);
