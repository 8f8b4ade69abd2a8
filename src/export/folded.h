/* The lines of folded text, for the formats that are built on it. */
#pragma once

#include "codec/output.h"
#include "query/query.h"

/* Writes `outermost;...;leaf AMOUNT` for each distinct stack, sorted by the stack's bytes, each
 * after `prefix`. */
MUST_USE struct error *folded_write_lines(const struct query *query, const char *prefix,
                                          struct output *out);
