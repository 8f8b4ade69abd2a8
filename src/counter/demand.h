/* The counters that are asked for: each becomes a figure, an event in the plan, or a fact that says
 * why it is missing. */
#pragma once

#include "counter/reading.h"
#include "counter/supply.h"

struct counter_need {
    /* What the readings are to be called. */
    const char *name;
    /* The event, if the name does not tell it. */
    const char *encoding;
};

/* Zero it, and initialise `supply`. */
struct demand {
    struct supply supply;
    struct run_info facts;
    size_t missing_facts;
    struct intern_table names;
    VEC(struct synonym) synonyms;
    /* The figures that software events give. */
    uint64_t metered;
};

void demand_deinit(struct demand *demand);

/* Plans the software events that know a figure better than /proc does. It comes first. */
MUST_USE struct error *demand_add_figures(struct demand *demand, enum target_kind target);

bool demand_can_be_met(struct demand *demand, const char *spelling);

/* The counters of one ratio. */
MUST_USE struct error *demand_add(struct demand *demand, const struct counter_need *needs,
                                  size_t count);

/* Notes what has turned out to be missing, given the errno or 0 of each group of the plan, and the
 * set of figures that files give. */
MUST_USE struct error *demand_explain(struct demand *demand, const int *refusals, uint64_t gauged);

/* Copies the readings of figures under the other names by which they were asked for. */
MUST_USE struct error *demand_add_synonyms(const struct demand *demand, struct readings *readings);
