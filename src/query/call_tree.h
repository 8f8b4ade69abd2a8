/* Stacks merged by name into a tree: what a flame graph draws. */
#pragma once

#include "query/query.h"

/* One amount per row of a query. */
struct tree_column {
    const struct query *query;
    /* By frame: what the tree calls it. Columns of one query have the same. */
    const uint32_t *name_of_frame;
    uint32_t type;
    /* Amounts are multiplied by it, and what is then negative counts as 0. */
    double scale;
};

static inline struct tree_column tree_column_of(const struct query *query, uint32_t type)
{
    return (struct tree_column){query, query->names.of_frame.items, type, 1};
}

/* A frame has no negative width, so a value with negative amounts is drawn as a change from its
 * negative part to its positive part. If `type` is one, this gives the former. */
bool tree_column_of_negative(const struct query *query, uint32_t type, struct tree_column *ret);

struct tree_request {
    const struct tree_column *columns;
    size_t column_count;
    /* The leaves of the stacks become the children of the root. */
    bool reversed;
    /* A node with less than this share of every column may be left out. */
    double min_share;
    /* If not 0, `min_share` is raised until this many nodes are enough, but not above 1%. */
    size_t max_nodes;
};

struct tree_node {
    uint32_t parent, name;
};

/* A zeroed one is empty. */
struct call_tree {
    /* Node 0 is the root and has no name. A parent comes before its children. */
    VEC(struct tree_node) nodes;
    size_t column_count;
    /* At [node * column_count + column]: the amount of the stacks that end in the node, and of
     * those that go on into nodes which were left out. */
    VEC(double) self, omitted;
    /* The `min_share` that was used, if any node was left out; else 0. */
    double thinned_below;
};

MUST_USE struct error *call_tree_build(const struct tree_request *request, struct call_tree *ret);
void call_tree_deinit(struct call_tree *tree);
