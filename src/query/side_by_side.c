#include "query/side_by_side.h"

#include <math.h>

void side_by_side_deinit(struct side_by_side *table)
{
    VEC_FOREACH (column, &table->columns) {
        vec_deinit(&column->costs);
        map_deinit(&column->places);
    }
    vec_deinit(&table->columns);
}

static uint64_t key_of(const struct function_cost *cost)
{
    return key_pair(cost->lead, cost->name);
}

struct error *side_by_side_add(struct side_by_side *table, const struct query *query, uint32_t type,
                               function_table *costs)
{
    TRY_ALLOC(
        vec_push(&table->columns,
                 (struct value_column){type, aggregate_total(&query->aggregate, type), *costs}));
    *costs = (function_table){0};
    struct value_column *column = &table->columns.items[table->columns.count - 1];
    VEC_FOREACH (cost, &column->costs)
        TRY_ALLOC(map_put(&column->places, key_of(cost), cost - column->costs.items));
    return NULL;
}

struct function_cost side_by_side_cell(const struct value_column *column,
                                       const struct function_cost *row)
{
    uint32_t place = map_get(&column->places, key_of(row));
    return place == MAP_ABSENT ? (struct function_cost){row->name, row->lead}
                               : column->costs.items[place];
}

static struct function_cost highest_shares(const struct side_by_side *table,
                                           const struct function_cost *row)
{
    struct function_cost highest = {row->name, row->lead};
    VEC_FOREACH (column, &table->columns) {
        struct function_cost cell = side_by_side_cell(column, row);
        if (column->whole == 0)
            continue;
        highest.self = fmax(highest.self, fabs(cell.self / column->whole));
        highest.total = fmax(highest.total, fabs(cell.total / column->whole));
    }
    return highest;
}

struct error *side_by_side_rows(const struct side_by_side *table, bool by_share,
                                function_table *ret)
{
    const struct value_column *first = table->columns.items;
    VEC_FOREACH (column, &table->columns) {
        VEC_FOREACH (cost, &column->costs) {
            const struct value_column *earlier = first;
            while (map_get(&earlier->places, key_of(cost)) == MAP_ABSENT)
                earlier++;
            if (earlier == column)
                TRY_ALLOC(vec_push(ret, by_share ? highest_shares(table, cost)
                                                 : side_by_side_cell(first, cost)));
        }
    }
    return NULL;
}
