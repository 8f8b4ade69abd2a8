/* Self and total per function. A function is a name of query/names.h, so with lines it is one line
 * of a function. The frames of processes and threads are no functions. */
#pragma once

#include "query/query.h"

struct function_cost {
    uint32_t name; /* name id */
    /* From functions_by_lead(): the rows' `lead`, up to its thread or container. Else 0. */
    uint32_t lead;
    /* In the function itself; in it and all that it calls, where recursion counts once. */
    double self, total;
};

/* In no order. It lists the functions on any stack whose amount is not 0. */
typedef VEC(struct function_cost) function_table;

/* Each of these appends to `ret`. `type` is a value type. */
MUST_USE struct error *functions_sum(const struct query *query, uint32_t type, function_table *ret);

/* The same, with a function listed once for each thread that ran it. */
MUST_USE struct error *functions_by_lead(const struct query *query, uint32_t type,
                                         function_table *ret);

/* Marks the functions called `wanted` or, if there are none, those that it matches as a regular
 * expression. `ret` gets an array by name id, for free(). `option` is for messages. */
MUST_USE struct error *functions_choose(const struct query *query, const char *option,
                                        const char *wanted, bool **ret);

enum relation {
    RELATION_CALLERS,
    RELATION_CALLEES,
};

/* The direct callers or callees of the functions marked in `chosen`, an array by name id. `total`
 * is the amount of the stacks that hold such a call, and `self` that of those which end in it.
 * `ret_chosen` gets the amounts of the chosen functions together. */
MUST_USE struct error *functions_related(const struct query *query, uint32_t type,
                                         const bool *chosen, enum relation relation,
                                         function_table *ret, struct function_cost *ret_chosen);
