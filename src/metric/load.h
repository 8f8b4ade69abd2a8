/* Loads definition files, told apart by their content (docs/metrics.md). */
#pragma once

#include "metric/set.h"
#include "model/run_info.h"

#define MAX_DEFINITION_BYTES (64 << 20)

/* Takes the constants and, unless the set has one, the cpuid from the facts of `run`, which must
 * outlive the set. Call it before loading. */
MUST_USE struct error *metric_set_describe_machine(struct metric_set *set,
                                                   const struct run_info *run);

/* Adds the metrics of a file of PerfSpect, Intel's perfmon, Linux, rocprofiler or our own. A file
 * that describes events adds none, and sets `*ret_has_events`; if that is NULL, it is an error. */
MUST_USE struct error *metric_set_load(struct metric_set *set, const char *path,
                                       bool *ret_has_events);

/* Adds the built-in metrics for the set's cpuid. If that is not known, it adds those for every CPU,
 * as each other's fallbacks. Call it once, before or after loading the user's files. */
MUST_USE struct error *metric_set_load_built_in(struct metric_set *set);
