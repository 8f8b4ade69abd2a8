/* From the name of an event, in any of the spellings that docs/counters.md lists, to its code. */
#pragma once

#include "counter/event_table.h"
#include "counter/pmu.h"
#include "os/perf_event.h"

/* Where names are looked up. */
struct event_catalog {
    struct pmu_list pmus;
    struct event_table table;
    /* As FACT_CPUID. */
    char cpuid[64];
};

/* `ret` starts out zeroed. */
MUST_USE struct error *event_catalog_init(struct event_catalog *ret);
void event_catalog_deinit(struct event_catalog *catalog);

/* The error does not repeat the name. It is one of usage if the name is unknown. */
MUST_USE struct error *event_resolve(const struct event_catalog *catalog, const char *text,
                                     struct event_code *ret);

/* Sets what tells the event, for the PMU at `pmu`, which is one of its own. */
void event_fill_attr(const struct pmu_list *pmus, const struct event_code *code, uint32_t pmu,
                     struct perf_event_attr *attr);
