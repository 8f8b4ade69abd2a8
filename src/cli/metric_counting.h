/* Has the counters counted that some metrics need. */
#pragma once

#include "cli/metric_options.h"
#include "counter/counting.h"

/* `choice` has been loaded with counting_facts(). */
MUST_USE struct error *metric_choice_count(struct metric_choice *choice, struct counting *counting);
