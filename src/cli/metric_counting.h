/* Has the counters counted that some metrics need. */
#pragma once

#include "cli/metric_options.h"
#include "counter/counting.h"

/* Loads and picks the metrics for this machine, and asks `counting` for their counters. `ret` is as
 * for metric_options_load(). */
MUST_USE struct error *metric_options_apply(const struct metric_options *options,
                                            struct counting *counting, struct metric_choice *ret);
