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
    /* Events that stay open during the trials. One is there because the kernel sets the PMU up for
     * the first and takes it down after the last; the others hold counters that are spoken for. */
    VEC(int) held;
    struct intern_table spellings;
    VEC(struct offer) offers;
    struct arena texts;
};

/* `ret` starts out zeroed and must not move. Release it also after a failure. */
MUST_USE struct error *supply_init(enum target_kind target, struct supply *ret);
void supply_deinit(struct supply *supply);

/* Keeps the counters that `group` needs out of all later trials. */
MUST_USE struct error *supply_reserve(struct supply *supply, const struct group *group);

/* Ends the trials. */
void supply_release(struct supply *supply);

/* Where this user may not count the kernel, the code is that of user mode alone. */
MUST_USE struct error *supply_find(struct supply *supply, const char *spelling, struct offer *ret);
