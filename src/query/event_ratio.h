/* The ratio of two sampled events, such as instructions to cycles, for each function. */
#pragma once

#include "query/side_by_side.h"

struct event_ratio {
    /* "IPC" or "ratio"; NULL if the table has no two events. */
    const char *name;
    const struct value_column *numerator, *denominator;
};

/* Instructions over cycles if the table has both, else its first value over its second. */
struct event_ratio event_ratio_choose(const struct query *query, const struct side_by_side *table);

/* `self` and `total` are the ratios of those amounts, and NaN where there is nothing to divide by.
 */
struct function_cost event_ratio_cell(const struct event_ratio *ratio,
                                      const struct function_cost *row);

double event_ratio_whole(const struct event_ratio *ratio);
