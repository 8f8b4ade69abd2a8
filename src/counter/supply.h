/* Which events this user can count on this machine for one kind of target, and if not, why. */
#pragma once

#include "counter/plan.h"
#include "counter/target.h"

struct offer {
    struct event_code code;
    /* NULL if it can be counted. */
    const char *problem;
};

struct supply {
    struct event_catalog catalog;
    struct plan plan;
    struct perf_access access;
    /* Why no event at all can be counted for the target, or NULL. */
    const char *no_events;
    /* The same for the events of the cores. */
    const char *no_hardware;
    bool may_count_cpus, has_probed_counters;
    /* An event that stays open, or -1: the kernel sets the PMU up for the first and takes it down
     * after the last, which would be for every trial. */
    int anchor;
    struct intern_table spellings;
    VEC(struct offer) offers;
    struct arena texts;
};

/* `ret` starts out zeroed and must not move. Release it also after a failure. */
MUST_USE struct error *supply_init(enum target_kind target, struct supply *ret);
void supply_deinit(struct supply *supply);

/* Where this user may not count the kernel, the code is that of user mode alone. */
MUST_USE struct error *supply_find(struct supply *supply, const char *spelling, struct offer *ret);
