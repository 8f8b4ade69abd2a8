#include "query/event_ratio.h"

#include <math.h>

/* An event comes with the number of its samples. */
static bool is_event(const struct query *query, const struct value_column *column)
{
    char name[128];
    uint32_t type;
    snprintf(name, sizeof(name), "%s-samples", query_value_name(query, column->type));
    return query_find_value(query, name, &type);
}

static const struct value_column *find(const struct query *query, const struct side_by_side *table,
                                       const char *name)
{
    VEC_FOREACH (column, &table->columns) {
        if (!strcmp(query_value_name(query, column->type), name))
            return column;
    }
    return NULL;
}

struct event_ratio event_ratio_choose(const struct query *query, const struct side_by_side *table)
{
    struct event_ratio ipc = {"IPC", find(query, table, "instructions"),
                              find(query, table, "cycles") ?: find(query, table, "cpu-cycles")};
    if (ipc.numerator && ipc.denominator)
        return ipc;
    const struct value_column *columns = table->columns.items;
    if (table->columns.count < 2 || !is_event(query, &columns[0]) || !is_event(query, &columns[1]))
        return (struct event_ratio){0};
    return (struct event_ratio){"ratio", &columns[0], &columns[1]};
}

static double divide(double numerator, double denominator)
{
    return denominator == 0 ? NAN : numerator / denominator;
}

struct function_cost event_ratio_cell(const struct event_ratio *ratio,
                                      const struct function_cost *row)
{
    struct function_cost cell = side_by_side_cell(ratio->numerator, row);
    struct function_cost below = side_by_side_cell(ratio->denominator, row);
    cell.self = divide(cell.self, below.self);
    cell.total = divide(cell.total, below.total);
    return cell;
}

double event_ratio_whole(const struct event_ratio *ratio)
{
    return divide(ratio->numerator->whole, ratio->denominator->whole);
}
