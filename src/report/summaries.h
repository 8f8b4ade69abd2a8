/* What other commands compute of the whole run, passed on to the page. Each function writes one
 * member, or none if the run has no such data. */
#pragma once

#include "metric/set.h"
#include "query/gpu_stats.h"
#include "report/writer.h"

MUST_USE struct error *report_write_gpu(struct report_writer *writer,
                                        const struct gpu_stats *stats);
MUST_USE struct error *report_write_waits(struct report_writer *writer);
/* A NULL `set` stands for the built-in metrics. */
MUST_USE struct error *report_write_metrics(struct report_writer *writer,
                                            const struct metric_set *set, const metric_ids *ids);
void report_write_heap_peak(struct report_writer *writer);
