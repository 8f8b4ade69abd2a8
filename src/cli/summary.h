/* The text that `top` shows and `record` ends with. */
#pragma once

#include <stdio.h>

#include "query/query.h"

/* A table of the `limit` functions with the most self, in the query's value. */
MUST_USE struct error *print_hottest(const struct query *query, size_t limit, FILE *out);

/* One line: the rate had, the share of complete stacks, lost samples and unsampled time. Nothing
 * for a run that has no such figures. */
MUST_USE struct error *print_quality(const struct run_info *run, FILE *out);
