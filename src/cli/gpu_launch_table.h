/* `gpu --table launches`: a row for each kernel launch, with its counters and metrics. */
#pragma once

#include "cli/metric_options.h"
#include "cli/table.h"
#include "query/gpu_launches.h"
#include "query/query.h"

MUST_USE struct error *gpu_write_launches(const struct query *query, struct gpu_launches *launches,
                                          const struct metric_options *options, size_t limit,
                                          struct table *table);
