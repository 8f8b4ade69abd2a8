/* The lines of folded text, for the formats that are built on it. */
#pragma once

#include "codec/output.h"
#include "query/query.h"

/* Writes `outermost;...;leaf AMOUNT` for each distinct stack, sorted by the stack's bytes, each
 * after its label set's entry in `prefixes`, which may be NULL. */
MUST_USE struct error *folded_write_lines(const struct query *query, const char *const *prefixes,
                                          struct output *out);

/* Replaces the contents of `ret` with the name as one frame of a line. */
void folded_spell(const char *name, size_t size, bool for_terminal, struct buffer *ret);
