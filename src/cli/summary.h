/* The text that `top` shows and `record` ends with. */
#pragma once

#include <stdio.h>

#include "query/side_by_side.h"

/* A table of the `limit` functions with the most self, in the query's value. */
MUST_USE struct error *print_hottest(const struct query *query, size_t limit, FILE *out);

/* One line: the rate had, the share of complete stacks, lost samples and unsampled time. Nothing
 * for a run that has no such figures. */
MUST_USE struct error *print_quality(const struct run_info *run, FILE *out);

enum function_order {
    ORDER_SELF,
    ORDER_TOTAL,
    ORDER_NAME,
};

/* Amounts go from the largest to the smallest, whatever their sign. */
void sort_functions(const struct query *query, enum function_order order, function_table *table);

/* A heading and the first `limit` rows, with shares of the query's total. On a terminal, names are
 * shortened to its width. */
MUST_USE struct error *print_functions(const struct query *query, const function_table *table,
                                       size_t limit, const char *heading, FILE *out);

/* The same for several values: self and total of each or, beyond three values, only the one that
 * `order` is by. */
MUST_USE struct error *print_side_by_side(const struct query *query,
                                          const struct side_by_side *table,
                                          const function_table *rows, size_t limit,
                                          enum function_order order, const char *heading,
                                          FILE *out);

/* The name of the thread in `lead`, which may be 0; or NULL. */
const char *lead_name(const struct query *query, uint32_t lead);
