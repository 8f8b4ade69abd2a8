/* What `record` and `info` say of allocations. */
#pragma once

#include <stdio.h>

#include "codec/json_writer.h"
#include "query/query.h"

/* Appends "live heap 1.20 MiB at 2.50 s; resident size 9.00 MiB", or as much as is known. The time
 * counts from the run's start, and is left out unless `from_start`: --from moves that. */
void describe_peaks(const struct run_info *run, bool from_start, struct buffer *ret);

/* The same as the member "peaks", if there is any. */
void write_json_peaks(const struct run_info *run, bool from_start, struct json_writer *json);

/* The functions that allocate most, and the totals. Nothing if the query has no allocations. */
MUST_USE struct error *print_allocations(struct query *query, size_t limit, FILE *out);
