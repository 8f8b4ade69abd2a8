/* A million stacks make a tree of many millions of nodes, of which a picture shows some thousands.
 * So the rows are gone through twice. The first pass adds each row's share to a small table of
 * counters, at the hash of each prefix of its stack. A collision only makes a counter too high, so
 * a prefix whose counter stays below the least share is certainly too narrow. The second pass
 * builds the tree, and stops in each stack at the first such prefix.
 *
 * Where all rows have the same leading frames, the profile's table of stacks is a tree of their
 * prefixes already. Both passes then sweep that table, and meet a shared prefix only once. */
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
static uint16_t *next_counter(const struct builder *builder, uint32_t *hash, uint32_t name)
{
    *hash = hash_u64(key_pair(*hash, name));
    return &builder->counters.items[*hash & (builder->counters.count - 1)];
}

static unsigned weight_of(const struct builder *builder, double share)
{
    if (share >= builder->min_share)
        return share > 0 ? WIDE_ENOUGH : 0;
    return (unsigned)(share / builder->min_share * WIDE_ENOUGH) + (share > 0);
}

static void add_weight(uint16_t *counter, unsigned weight)
{
    *counter = MIN(*counter + weight, WIDE_ENOUGH);
}

static struct error *count_row(struct builder *builder, double share)
{
    unsigned weight = weight_of(builder, share);
    uint32_t hash = 0;
    VEC_FOREACH (name, &builder->names)
        add_weight(next_counter(builder, &hash, *name), weight);
    return NULL;
}

static size_t wide_depth(const struct builder *builder)
{
    if (!builder->min_share)
        return builder->names.count;
    size_t depth = 0;
    uint32_t hash = 0;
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

/* Of the row at hand. It is `whole` if its stack ends in `node`. */
static struct error *add_amounts(struct builder *builder, uint32_t node, bool whole)
{
    struct call_tree *tree = builder->tree;
    size_t size = tree->nodes.count * tree->column_count;
    TRY_ALLOC(vec_extend_to(&tree->self, size) && vec_extend_to(&tree->omitted, size));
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

    return add_amounts(builder, node, depth == builder->names.count);
}

/* What a sweep knows of each stack of a profile. */
struct sweep {
    /* Of the rows that hold it as a prefix. */
    VEC(uint16_t) weights;
    id_list hashes;
    /* Its node or, with LEFT_OUT, that of its longest prefix which has one. */
    id_list nodes;
};
#define LEFT_OUT (1U << 31)

static void sweep_deinit(struct sweep *sweep)
{
    vec_deinit(&sweep->weights);
    vec_deinit(&sweep->hashes);
    vec_deinit(&sweep->nodes);
}

static bool can_sweep(const struct builder *builder, const struct aggregate *aggregate)
{
    VEC_FOREACH (row, &aggregate->rows) {
        if (row->lead != aggregate->rows.items->lead)
            return false;
    }
    return aggregate->rows.count && builder->min_share && !builder->request->reversed;
}

/* Fills the weights, and `builder->names` with the leading frames. */
static struct error *sweep_init(struct sweep *sweep, struct builder *builder,
                                const struct tree_column *column)
{
    const struct query *query = column->query;
    size_t count = query->profile.stacks.count;
    TRY_ALLOC(vec_extend_to(&sweep->weights, count) && vec_extend_to(&sweep->hashes, count));
    uint16_t *weights = sweep->weights.items;
    for (size_t row = 0; row < query->aggregate.rows.count; row++)
        add_weight(&weights[query->aggregate.rows.items[row].stack],
                   weight_of(builder, load_amounts(builder, query, row)));
    for (size_t id = count - 1; id; id--)
        add_weight(&weights[profile_stack(&query->profile, id).parent], weights[id]);

    TRY(load_names(builder, column, 0));
    for (uint32_t id = query->aggregate.rows.items->stack; id;
         id = profile_stack(&query->profile, id).parent)
        builder->names.count--;
    return NULL;
}

static struct error *count_stacks(struct builder *builder, const struct tree_column *column)
{
    CLEANUP(sweep_deinit) struct sweep sweep = {0};
    TRY(sweep_init(&sweep, builder, column));
    uint32_t *hashes = sweep.hashes.items;
    VEC_FOREACH (name, &builder->names)
        add_weight(next_counter(builder, &hashes[0], *name), sweep.weights.items[0]);
    for (uint32_t id = 1; id < sweep.weights.count; id++) {
        struct stack stack = profile_stack(&column->query->profile, id);
        hashes[id] = hashes[stack.parent];
        add_weight(next_counter(builder, &hashes[id], column->name_of_frame[stack.frame]),
                   sweep.weights.items[id]);
    }
    return NULL;
}

/* Moves `node` and `hash` on by one frame. */
static struct error *descend(struct builder *builder, uint32_t name, uint32_t *node, uint32_t *hash)
{
    if (*node & LEFT_OUT || *next_counter(builder, hash, name) < WIDE_ENOUGH) {
        *node |= LEFT_OUT;
        return NULL;
    }
    return find_child(builder, (struct tree_node){*node, name}, node);
}

static struct error *add_stacks(struct builder *builder, const struct tree_column *column)
{
    const struct query *query = column->query;
    CLEANUP(sweep_deinit) struct sweep sweep = {0};
    TRY(sweep_init(&sweep, builder, column));
    if (!sweep.weights.items[0])
        return NULL;
    TRY_ALLOC(vec_extend_to(&sweep.nodes, sweep.weights.count));
    uint32_t *hashes = sweep.hashes.items, *nodes = sweep.nodes.items;
    VEC_FOREACH (name, &builder->names)
        TRY(descend(builder, *name, &nodes[0], &hashes[0]));
    for (uint32_t id = 1; id < sweep.weights.count; id++) {
        struct stack stack = profile_stack(&query->profile, id);
        hashes[id] = hashes[stack.parent];
        nodes[id] = nodes[stack.parent];
        if (sweep.weights.items[id])
            TRY(descend(builder, column->name_of_frame[stack.frame], &nodes[id], &hashes[id]));
    }
    for (size_t row = 0; row < query->aggregate.rows.count && !builder->overflowed; row++) {
        uint32_t node = nodes[query->aggregate.rows.items[row].stack];
        if (load_amounts(builder, query, row) > 0)
            TRY(add_amounts(builder, node & ~LEFT_OUT, !(node & LEFT_OUT)));
    }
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

static struct error *
visit_rows(struct builder *builder, struct error *(*visit)(struct builder *builder, double share),
           struct error *(*sweep)(struct builder *builder, const struct tree_column *column))
{
    for (size_t i = 0; i < builder->request->column_count; i++) {
        const struct tree_column *column = &builder->request->columns[i];
        if (!is_first_of_its_query(builder->request, i))
            continue;
        if (can_sweep(builder, &column->query->aggregate)) {
            TRY(sweep(builder, column));
            continue;
        }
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

/* The table is the faster for being small. But narrow prefixes, of which each row has about as many
 * as it has frames of its own, must leave the average counter well below the least share. */
static size_t counters_for(const struct query *query, double min_share)
{
    double stacks = (double)query->profile.stacks.count;
    double own_frames = fmax(16, stacks / (double)(query->aggregate.rows.count + 1));
    double wanted = fmin(fmin(4 * own_frames / min_share, 8 * stacks), MAX_COUNTERS);
    size_t counters = 1024;
    while ((double)counters < wanted)
        counters *= 2;
    return counters;
}

static struct error *build(struct builder *builder)
{
    const struct tree_request *request = builder->request;
    struct call_tree *tree = builder->tree;
    size_t columns = tree->column_count = request->column_count;
    TRY_ALLOC(vec_push(&tree->nodes, (struct tree_node){0}) &&
              vec_extend_to(&tree->self, columns) && vec_extend_to(&tree->omitted, columns) &&
              vec_extend_to(&builder->amounts, columns));
    for (size_t i = 0; i < columns; i++) {
        TRY_ALLOC(vec_push(&builder->totals, column_total(&request->columns[i])));
        if (builder->min_share)
            TRY_ALLOC(vec_extend_to(&builder->counters,
                                    counters_for(request->columns[i].query, builder->min_share)));
    }
    if (builder->min_share)
        TRY(visit_rows(builder, count_row, count_stacks));
    return visit_rows(builder, add_row, add_stacks);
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
