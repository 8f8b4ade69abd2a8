/* Tables of functions in several values, joined by function. */
#pragma once

#include "query/functions.h"

/* A zeroed one has no columns. */
struct side_by_side {
    VEC(struct value_column {
        uint32_t type;
        double whole;
        function_table costs;
        /* By lead and name: the place in `costs`. */
        struct map places;
    }) columns;
};

void side_by_side_deinit(struct side_by_side *table);

/* Adds a column, and takes `costs` over. */
MUST_USE struct error *side_by_side_add(struct side_by_side *table, const struct query *query,
                                        uint32_t type, function_table *costs);

/* Appends each function that any column has. Its amounts are those of the first column or, with
 * `by_share`, its highest shares of any column's whole. */
MUST_USE struct error *side_by_side_rows(const struct side_by_side *table, bool by_share,
                                         function_table *ret);

/* The amounts of the function that `row` is of. */
struct function_cost side_by_side_cell(const struct value_column *column,
                                       const struct function_cost *row);
