/* A million stacks make a tree of many millions of nodes, of which a picture shows some thousands.
 * So the rows are gone through twice. The first pass adds each row's share to a small table of
 * counters, at the hash of each prefix of its stack. A collision only makes a counter too high, so
 * a prefix whose counter stays below the least share is certainly too narrow. The second pass
 * builds the tree, and stops in each stack at the first such prefix. */
#include "query/call_tree.h"

#include <math.h>

#include "base/macros.h"

enum {
    /* The count that stands for `min_share`; counters stop there. */
    WIDE_ENOUGH = 60000,
    MAX_COUNTERS = 4 << 20,
};
#define FIRST_THINNING 1e-5
#define LAST_THINNING 1e-2

struct builder {
    const struct tree_request *request;
    struct call_tree *tree;
    double min_share;
    /* By column: its sum, and the amount of the row at hand. */
    VEC(double) totals, amounts;
    /* The names of the row at hand, from the root of the tree on. */
    id_list names;
    /* The nodes of the last row that was added. */
    id_list path;
    VEC(uint16_t) counters;
    struct map children;
    bool overflowed;
};

static void builder_deinit(struct builder *builder)
{
    vec_deinit(&builder->totals);
    vec_deinit(&builder->amounts);
    vec_deinit(&builder->names);
    vec_deinit(&builder->path);
    vec_deinit(&builder->counters);
    map_deinit(&builder->children);
}

void call_tree_deinit(struct call_tree *tree)
{
    vec_deinit(&tree->nodes);
    vec_deinit(&tree->self);
    vec_deinit(&tree->omitted);
    *tree = (struct call_tree){0};
}

static double column_amount(const struct tree_column *column, size_t row)
{
    double amount = column->scale * aggregate_amount(&column->query->aggregate, row, column->type);
    return amount > 0 ? amount : 0;
}

static double column_total(const struct tree_column *column)
{
    double total = 0;
    for (size_t row = 0; row < column->query->aggregate.rows.count; row++)
        total += column_amount(column, row);
    return total;
}

bool tree_column_of_negative(const struct query *query, uint32_t type, struct tree_column *ret)
{
    *ret = tree_column_of(query, type);
    ret->scale = -1;
    return column_total(ret) > 0;
}

/* Fills `amounts`, and gives the row's greatest share of a column. */
static double load_amounts(struct builder *builder, const struct query *query, size_t row)
{
    double share = 0;
    for (size_t i = 0; i < builder->amounts.count; i++) {
        const struct tree_column *column = &builder->request->columns[i];
        double amount = column->query == query ? column_amount(column, row) : 0;
        builder->amounts.items[i] = amount;
        if (amount > 0)
            share = fmax(share, amount / builder->totals.items[i]);
    }
    return share;
}

static struct error *load_names(struct builder *builder, const struct tree_column *column,
                                size_t row)
{
    id_list *names = &builder->names;
    TRY(aggregate_frames(&column->query->aggregate, row, names));
    VEC_FOREACH (name, names)
        *name = column->name_of_frame[*name];
    for (size_t i = 0; builder->request->reversed && i < names->count / 2; i++) {
        uint32_t outer = names->items[i];
        names->items[i] = names->items[names->count - 1 - i];
        names->items[names->count - 1 - i] = outer;
    }
    return NULL;
}

/* Lengthens the prefix that `hash` stands for, and gives its counter. */
static uint16_t *next_counter(const struct builder *builder, uint64_t *hash, uint32_t name)
{
    *hash = hash_u64(*hash + name);
    return &builder->counters.items[*hash & (builder->counters.count - 1)];
}

static struct error *count_row(struct builder *builder, double share)
{
    unsigned weight = (unsigned)ceil(fmin(share / builder->min_share, 1) * WIDE_ENOUGH);
    uint64_t hash = 0;
    VEC_FOREACH (name, &builder->names) {
        uint16_t *counter = next_counter(builder, &hash, *name);
        *counter = MIN(*counter + weight, WIDE_ENOUGH);
    }
    return NULL;
}

static size_t wide_depth(const struct builder *builder)
{
    if (!builder->min_share)
        return builder->names.count;
    size_t depth = 0;
    uint64_t hash = 0;
    while (depth < builder->names.count &&
           *next_counter(builder, &hash, builder->names.items[depth]) == WIDE_ENOUGH)
        depth++;
    return depth;
}

static struct error *find_child(struct builder *builder, struct tree_node child, uint32_t *ret)
{
    uint64_t key = key_pair(child.parent, child.name);
    *ret = map_get(&builder->children, key);
    if (*ret == MAP_ABSENT) {
        *ret = builder->tree->nodes.count;
        TRY_ALLOC(vec_push(&builder->tree->nodes, child) && map_put(&builder->children, key, *ret));
    }
    return NULL;
}

static struct error *add_row(struct builder *builder, double share)
{
    struct call_tree *tree = builder->tree;
    id_list *path = &builder->path;
    const uint32_t *names = builder->names.items;
    size_t depth = wide_depth(builder), level = 0;
    uint32_t node = 0;
    while (level < MIN(depth, path->count) &&
           tree->nodes.items[path->items[level]].name == names[level])
        node = path->items[level++];
    TRY_ALLOC(vec_reserve(path, depth));
    for (path->count = depth; level < depth; level++) {
        TRY(find_child(builder, (struct tree_node){node, names[level]}, &node));
        path->items[level] = node;
    }

    size_t size = tree->nodes.count * tree->column_count;
    TRY_ALLOC(vec_extend_to(&tree->self, size) && vec_extend_to(&tree->omitted, size));
    bool whole = depth == builder->names.count;
    double *sums = whole ? tree->self.items : tree->omitted.items;
    for (size_t i = 0; i < tree->column_count; i++)
        sums[node * tree->column_count + i] += builder->amounts.items[i];
    if (!whole)
        tree->thinned_below = builder->min_share;
    size_t max_nodes = builder->request->max_nodes;
    builder->overflowed =
        max_nodes && tree->nodes.count > max_nodes && builder->min_share < LAST_THINNING;
    return NULL;
}

static bool is_first_of_its_query(const struct tree_request *request, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (request->columns[i].query == request->columns[index].query)
            return false;
    }
    return true;
}

static struct error *visit_rows(struct builder *builder,
                                struct error *(*visit)(struct builder *builder, double share))
{
    for (size_t i = 0; i < builder->request->column_count; i++) {
        const struct tree_column *column = &builder->request->columns[i];
        if (!is_first_of_its_query(builder->request, i))
            continue;
        size_t row_count = column->query->aggregate.rows.count;
        for (size_t row = 0; row < row_count && !builder->overflowed; row++) {
            double share = load_amounts(builder, column->query, row);
            if (share > 0) {
                TRY(load_names(builder, column, row));
                TRY(visit(builder, share));
            }
        }
    }
    return NULL;
}

static struct error *build(struct builder *builder)
{
    const struct tree_request *request = builder->request;
    struct call_tree *tree = builder->tree;
    size_t columns = tree->column_count = request->column_count, stacks = 0;
    TRY_ALLOC(vec_push(&tree->nodes, (struct tree_node){0}) &&
              vec_extend_to(&tree->self, columns) && vec_extend_to(&tree->omitted, columns) &&
              vec_extend_to(&builder->amounts, columns));
    for (size_t i = 0; i < columns; i++) {
        TRY_ALLOC(vec_push(&builder->totals, column_total(&request->columns[i])));
        stacks = MAX(stacks, request->columns[i].query->profile.stacks.count);
    }
    if (builder->min_share) {
        size_t counters = 1024;
        while (counters < MIN(stacks * 8, MAX_COUNTERS))
            counters *= 2;
        TRY_ALLOC(vec_extend_to(&builder->counters, counters));
        TRY(visit_rows(builder, count_row));
    }
    return visit_rows(builder, add_row);
}

struct error *call_tree_build(const struct tree_request *request, struct call_tree *ret)
{
    for (double min_share = request->min_share;;) {
        CLEANUP(builder_deinit) struct builder builder = {request, ret, min_share};
        TRY(build(&builder));
        if (!builder.overflowed)
            return NULL;
        call_tree_deinit(ret);
        min_share = fmin(fmax(min_share * 4, FIRST_THINNING), LAST_THINNING);
    }
}
