/* What `record --wall` ends with. */
#pragma once

#include <stdio.h>

#include "query/query.h"

/* The shares of the states, and the `limit` places with the most blocked time. Nothing for a query
 * without wall-time. The query has DETAIL_LABELS. */
MUST_USE struct error *print_waits(const struct query *query, size_t limit, FILE *out);
