/* What formulas need to know of the machine. */
#pragma once

#include "counter/pmu.h"
#include "model/run_info.h"

struct cpu_place {
    uint32_t cpu, socket;
};

/* The CPUs that are online, in rising order. */
typedef VEC(struct cpu_place) cpu_list;

MUST_USE struct error *machine_list_cpus(cpu_list *ret);

/* 0 for a CPU that is not listed. */
uint32_t machine_socket_of(const cpu_list *cpus, uint32_t cpu);

/* As FACT_CPUID; empty if it is not known. */
void machine_cpuid(char *ret, size_t size);

/* Sets the facts of model/counter_names.h that are of the machine, as far as they are known. */
MUST_USE struct error *machine_describe(const cpu_list *cpus, const struct pmu_list *pmus,
                                        struct run_info *ret);
