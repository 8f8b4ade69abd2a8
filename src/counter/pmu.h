/* The performance monitoring units that sysfs describes, and the codes of their events. */
#pragma once

#include "counter/sysfile.h"

/* In the order in which they are listed. */
enum pmu_kind {
    PMU_CORE,
    /* The kernel's software events and tracepoints. */
    PMU_SOFTWARE,
    /* It can follow a task, but cannot tell user mode from kernel mode: "msr". */
    PMU_OTHER,
    /* It counts for a socket, a die or a core, whatever runs there. */
    PMU_UNCORE,
};

struct pmu {
    char name[64];
    uint32_t type;
    enum pmu_kind kind;
    /* Where its events are to be opened. Empty for every CPU. */
    id_list cpus;
};

/* There is always a core PMU, the one of the big cores first, and a software one. The boxes of one
 * uncore unit stand together. */
struct pmu_list {
    VEC(struct pmu) all;
    /* False if the core PMU is only a stand-in, for a machine that lists none. */
    bool lists_core;
};

/* PMUs whose counts of one event add up: the boxes of a unit, or the kinds of core. */
struct pmu_range {
    uint32_t first, count;
};

/* As the type of an event: that of each PMU. */
#define EVENT_TYPE_OF_PMU UINT32_MAX

struct event_code {
    struct pmu_range pmus;
    uint32_t type;
    uint64_t config[3];
    bool user_only, kernel_only;
    /* From sysfs; 0 and empty for a plain count. */
    double scale;
    char unit[24];
};

/* `ret` starts out zeroed. */
MUST_USE struct error *pmu_list_read(struct pmu_list *ret);
void pmu_list_deinit(struct pmu_list *pmus);

struct pmu_range pmu_range_of_kind(const struct pmu_list *pmus, enum pmu_kind kind);

/* The PMU at `index` and those after it that are boxes of the same unit. */
struct pmu_range pmu_unit_at(const struct pmu_list *pmus, uint32_t index);

/* By a full name, or by that of a unit with or without its prefix: "uncore_imc_3", "imc", "l3".
 * "cpu" is the first core PMU. The count is 0 if there is none. */
struct pmu_range pmu_find(const struct pmu_list *pmus, const char *name);

/* Puts `value` into the bits that the first PMU of the code has for `field`. The error's errno is
 * ENOENT if it has no such field. */
MUST_USE struct error *pmu_set_field(const struct pmu_list *pmus, const char *field, uint64_t value,
                                     struct event_code *code);

/* Gives the terms of an event that the first PMU of the code names in sysfs, and sets the code's
 * scale and unit. False if there is no such event. */
bool pmu_find_event(const struct pmu_list *pmus, const char *name, struct event_code *code,
                    struct buffer *ret_terms);

bool event_code_equals(const struct event_code *a, const struct event_code *b);

static inline const struct pmu *event_pmu(const struct pmu_list *pmus,
                                          const struct event_code *code)
{
    return &pmus->all.items[code->pmus.first];
}
