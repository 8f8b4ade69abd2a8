/* The tree of stacks that a page holds. The viewer sums samples over it, so that it can filter. */
#pragma once

#include "report/writer.h"

enum {
    /* What a browser goes through between two frames of a drag, or nearly. */
    MAX_PAGE_NODES = 300000
};

struct known_stack {
    uint32_t lead, node;
};

/* A zeroed one is empty. */
struct page_tree {
    /* Their names are sites. Node 0 is the root. */
    VEC(struct tree_node) nodes;
    /* If not 0, stacks end in a SITE_THINNED where they become narrower than this share. */
    double thinned_below;

    /* Private. */
    struct map children;
    /* By stack: its node under the leading frames with which it was last seen. */
    VEC(struct known_stack) known;
    id_list path;
};

/* Holds the stacks of the writer's query, thinned to `thinned_nodes` if they do not all fit.
 * `columns` are its values, by sites. */
MUST_USE struct error *page_tree_init(struct page_tree *tree, const struct report_writer *writer,
                                      const struct tree_column *columns, size_t column_count,
                                      size_t thinned_nodes);
void page_tree_deinit(struct page_tree *tree);

/* The node in which a sample ends. */
MUST_USE struct error *page_tree_find(struct page_tree *tree, const struct report_writer *writer,
                                      uint32_t lead, uint32_t stack, uint32_t *ret);

/* Writes the members of a PackedTree. */
void page_tree_write(const struct page_tree *tree, struct report_writer *writer);

/* Writes a SummedTree: a tree with its amounts, and no samples. */
MUST_USE struct error *report_write_summed_tree(struct report_writer *writer, const char *key,
                                                struct tree_request request, bool *ret_thinned);
