#include "report/stacks.h"

#include "base/cleanup.h"

void page_tree_deinit(struct page_tree *tree)
{
    vec_deinit(&tree->nodes);
    map_deinit(&tree->children);
    vec_deinit(&tree->known);
    vec_deinit(&tree->path);
    *tree = (struct page_tree){0};
}

/* Moves `node` on to its child of this site, which is added if need be. */
static struct error *enter(struct page_tree *tree, uint32_t site, uint32_t *node)
{
    uint64_t key = key_pair(*node, site);
    struct tree_node child = {*node, site};
    if ((*node = map_get(&tree->children, key)) != MAP_ABSENT)
        return NULL;
    *node = tree->nodes.count;
    TRY_ALLOC(vec_push(&tree->nodes, child) && map_put(&tree->children, key, *node));
    return NULL;
}

/* The same, but a thinned tree takes no new frames. */
static struct error *descend(struct page_tree *tree, uint32_t site, uint32_t *node)
{
    if (tree->nodes.items[*node].name == SITE_THINNED)
        return NULL;
    bool is_left_out =
        tree->thinned_below > 0 && map_get(&tree->children, key_pair(*node, site)) == MAP_ABSENT;
    return enter(tree, is_left_out ? SITE_THINNED : site, node);
}

/* Moves `node`, which is that of `lead`, on through `stack`. */
static struct error *follow(struct page_tree *tree, const struct report_writer *writer,
                            uint32_t lead, uint32_t stack, uint32_t *node)
{
    const struct profile *profile = &writer->query->profile;
    struct known_stack *known = tree->known.items;
    for (tree->path.count = 0; stack; stack = profile_stack(profile, stack).parent) {
        if (known[stack].node && known[stack].lead == lead) {
            *node = known[stack].node;
            break;
        }
        TRY_ALLOC(vec_push(&tree->path, stack));
    }
    while (tree->path.count) {
        stack = tree->path.items[--tree->path.count];
        TRY(descend(tree, writer->site_of_frame.items[profile_stack(profile, stack).frame], node));
        known[stack] = (struct known_stack){lead, *node};
    }
    return NULL;
}

struct error *page_tree_find(struct page_tree *tree, const struct report_writer *writer,
                             uint32_t lead, uint32_t stack, uint32_t *ret)
{
    *ret = 0;
    TRY(follow(tree, writer, 0, lead, ret));
    /* A sample without a stack counts for frame 0, as it does in `top`. */
    return stack ? follow(tree, writer, lead, stack, ret) : enter(tree, 0, ret);
}

static struct error *plant(struct page_tree *tree, const struct query *query)
{
    TRY_ALLOC(vec_push(&tree->nodes, (struct tree_node){0}) &&
              vec_extend_to(&tree->known, query->profile.stacks.count));
    return NULL;
}

static struct error *add_nodes(struct page_tree *tree, const struct call_tree *from)
{
    for (size_t id = 1; id < from->nodes.count; id++) {
        uint32_t node = from->nodes.items[id].parent;
        TRY(enter(tree, from->nodes.items[id].name, &node));
    }
    tree->thinned_below = from->thinned_below;
    return NULL;
}

struct error *page_tree_init(struct page_tree *tree, const struct report_writer *writer,
                             const struct tree_column *columns, size_t column_count,
                             size_t thinned_nodes)
{
    const struct query *query = writer->query;
    TRY(plant(tree, query));
    VEC_FOREACH (row, &query->aggregate.rows) {
        if (tree->nodes.count > MAX_PAGE_NODES)
            break;
        TRY(page_tree_find(tree, writer, row->lead, row->stack, &(uint32_t){0}));
    }
    if (tree->nodes.count <= MAX_PAGE_NODES)
        return NULL;

    page_tree_deinit(tree);
    CLEANUP(call_tree_deinit) struct call_tree thinned = {0};
    TRY(call_tree_build(&(struct tree_request){columns, column_count, .max_nodes = thinned_nodes},
                        &thinned));
    TRY(plant(tree, query));
    return add_nodes(tree, &thinned);
}

void page_tree_write(const struct page_tree *tree, struct report_writer *writer)
{
    struct json_writer *json = &writer->json;
    json_begin_array(json, "parent_steps");
    for (size_t id = 1; id < tree->nodes.count; id++)
        json_put_integer(json, NULL, (int64_t)(id - tree->nodes.items[id].parent));
    json_end_array(json);
    json_begin_array(json, "sites");
    for (size_t id = 1; id < tree->nodes.count; id++)
        report_put_site(writer, NULL, tree->nodes.items[id].name);
    json_end_array(json);
    json_put_number(json, "thinned_below", tree->thinned_below);
}

static bool has_omitted(const struct call_tree *tree, size_t node)
{
    for (size_t column = 0; column < tree->column_count; column++) {
        if (tree->omitted.items[node * tree->column_count + column] != 0)
            return true;
    }
    return false;
}

struct error *report_write_summed_tree(struct report_writer *writer, const char *key,
                                       struct tree_request request, bool *ret_thinned)
{
    struct json_writer *json = &writer->json;
    CLEANUP(call_tree_deinit) struct call_tree sums = {0};
    CLEANUP(page_tree_deinit) struct page_tree tree = {0};
    TRY(call_tree_build(&request, &sums));
    VEC_FOREACH (node, &sums.nodes)
        TRY_ALLOC(vec_push(&tree.nodes, *node));
    for (uint32_t id = 0; id < sums.nodes.count; id++)
        TRY_ALLOC(!has_omitted(&sums, id) ||
                  vec_push(&tree.nodes, (struct tree_node){id, SITE_THINNED}));
    tree.thinned_below = sums.thinned_below;

    json_begin_object(json, key);
    page_tree_write(&tree, writer);
    json_begin_array(json, "self");
    for (size_t column = 0; column < sums.column_count; column++) {
        json_begin_array(json, NULL);
        for (size_t id = 0; id < tree.nodes.count; id++) {
            bool is_kept = id < sums.nodes.count;
            size_t at = (is_kept ? id : tree.nodes.items[id].parent) * sums.column_count + column;
            json_put_number(json, NULL, is_kept ? sums.self.items[at] : sums.omitted.items[at]);
        }
        json_end_array(json);
    }
    json_end_array(json);
    json_end_object(json);
    *ret_thinned = sums.thinned_below > 0;
    return NULL;
}
