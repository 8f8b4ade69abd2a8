/* Packs events into as few groups as the counters allow, keeping those of one ratio together. What
 * fits is found by trying: no table knows what a hypervisor or a watchdog leaves over. */
#pragma once

#include "counter/group.h"

struct named_event {
    /* It must outlive the plan. */
    const char *name;
    struct event_code code;
};

struct planned_group {
    struct group group;
    /* Several may have the same code. */
    VEC(struct named_event) names;
    /* The fewest further events that have been refused, or 0. It saves most trials. */
    uint32_t refused_at;
};

/* Set `catalog` and zero the rest. */
struct plan {
    const struct event_catalog *catalog;
    VEC(struct planned_group) groups;
    /* How many counters the probe has seen counting at once. */
    uint32_t counters;
    /* If not 0, the most events that a group on the cores may have. */
    uint32_t core_limit;
};

void plan_deinit(struct plan *plan);

/* Sets `core_limit` if some of the counters that the processor claims do not count, as in a guest
 * whose host keeps one for itself. */
void plan_probe_counters(struct plan *plan, const struct event_code *instructions);

/* Why the event cannot be counted even alone, or NULL. */
const char *plan_check_event(const struct plan *plan, const struct event_code *code);

/* Takes events that have passed that check, and reorders them. Those that are too many for one
 * group, or are of different PMUs, go into several. */
MUST_USE struct error *plan_add(struct plan *plan, struct named_event *events, size_t count);
