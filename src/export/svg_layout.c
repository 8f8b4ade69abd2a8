#include "export/svg_layout.h"

#include <math.h>

#include "base/macros.h"
#include "query/settle.h"

struct placed_node {
    struct flame_box box;
    uint32_t first_child, next_sibling;
};

struct name_order {
    const struct intern_table *names;
    const struct placed_node *nodes;
};

static int compare_names(const void *a, const void *b, void *context)
{
    const struct name_order *order = context;
    uint32_t left = order->nodes[*(const uint32_t *)a].box.name;
    uint32_t right = order->nodes[*(const uint32_t *)b].box.name;
    int result = strcmp(intern_get(order->names, left), intern_get(order->names, right));
    return result ? result : COMPARE(left, right);
}

static bool is_drawn(const struct flame_source *source, const struct flame_box *box, double whole)
{
    double width = flame_width(source, box->total);
    return width > 0 && width >= whole * source->min_share;
}

static void sum_nodes(const struct call_tree *tree, struct placed_node *nodes)
{
    for (size_t id = tree->nodes.count; id--;) {
        struct tree_node node = tree->nodes.items[id];
        struct flame_box *box = &nodes[id].box;
        box->name = node.name;
        for (enum side side = BEFORE; side <= AFTER; side++) {
            box->self[side] = tree->self.items[id * 2 + side];
            box->total[side] += box->self[side] + tree->omitted.items[id * 2 + side];
            if (id)
                nodes[node.parent].box.total[side] += box->total[side];
        }
    }
}

/* Gives each node the list of its children that are drawn. */
static struct error *link_children(const struct flame_source *source, const struct call_tree *tree,
                                   struct placed_node *nodes)
{
    CLEANUP(vec_deinit) id_list drawn = {0};
    double whole = flame_width(source, nodes[0].box.total);
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        if (is_drawn(source, &nodes[id].box, whole))
            TRY_ALLOC(vec_push(&drawn, id));
    }
    if (drawn.count)
        qsort_r(drawn.items, drawn.count, sizeof(uint32_t), compare_names,
                &(struct name_order){source->names, nodes});
    for (size_t i = drawn.count; i--;) {
        struct placed_node *parent = &nodes[tree->nodes.items[drawn.items[i]].parent];
        nodes[drawn.items[i]].next_sibling = parent->first_child;
        parent->first_child = drawn.items[i];
    }
    return NULL;
}

struct error *flame_lay_out_graph(const struct flame_source *source, flame_boxes *ret)
{
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    struct tree_request request = {source->columns, 2, source->reversed, source->min_share};
    TRY(call_tree_build(&request, &tree));
    AUTO_FREE struct placed_node *nodes = calloc(tree.nodes.count, sizeof(*nodes));
    TRY_ALLOC(nodes);
    sum_nodes(&tree, nodes);
    TRY(link_children(source, &tree, nodes));

    uint32_t id = 0;
    do {
        TRY_ALLOC(vec_push(ret, nodes[id].box));
        double start = nodes[id].box.start;
        for (uint32_t child = nodes[id].first_child; child; child = nodes[child].next_sibling) {
            nodes[child].box.start = start;
            nodes[child].box.depth = nodes[id].box.depth + 1;
            start += flame_width(source, nodes[child].box.total);
        }
        uint32_t next = nodes[id].first_child;
        for (; !next && id; id = tree.nodes.items[id].parent)
            next = nodes[id].next_sibling;
        id = next;
    } while (id);
    return NULL;
}

struct chart_sample {
    int64_t time_ns;
    uint32_t thread, stack;
    size_t arrival;
    double amounts[2];
};

struct chart {
    struct sample_sink sink;
    const struct flame_source *source;
    VEC(struct chart_sample) samples;
    flame_boxes *boxes;
    /* The boxes that the last sample lies in, from the root on. */
    id_list open;
    double whole;
};

static void chart_deinit(struct chart *chart)
{
    vec_deinit(&chart->samples);
    vec_deinit(&chart->open);
}

static struct error *collect(struct sample_sink *sink, const struct sample *sample)
{
    struct chart *chart = (struct chart *)sink;
    struct chart_sample kept = {sample->time_ns, sample->thread, sample->stack,
                                chart->samples.count};
    for (uint32_t i = 0; i < sample->value_count; i++) {
        for (enum side side = BEFORE; side <= AFTER; side++) {
            const struct tree_column *column = &chart->source->columns[side];
            if (sample->values[i].type == column->type)
                kept.amounts[side] += fmax(0, column->scale * sample->values[i].amount);
        }
    }
    chart->whole += flame_width(chart->source, kept.amounts);
    if (kept.amounts[BEFORE] + kept.amounts[AFTER] > 0)
        TRY_ALLOC(vec_push(&chart->samples, kept));
    return NULL;
}

/* Lines without times go from the last to the first, as flamegraph.pl draws them. */
static int compare_samples(const void *left, const void *right)
{
    const struct chart_sample *a = left, *b = right;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    if (a->time_ns != b->time_ns)
        return COMPARE(a->time_ns, b->time_ns);
    return a->time_ns == SAMPLE_NO_TIME ? COMPARE(b->arrival, a->arrival)
                                        : COMPARE(a->arrival, b->arrival);
}

/* A box that turns out too narrow is dropped with all after it, which stand on it. */
static void close_boxes(struct chart *chart, size_t remaining)
{
    while (chart->open.count > remaining) {
        uint32_t index = chart->open.items[--chart->open.count];
        if (!is_drawn(chart->source, &chart->boxes->items[index], chart->whole))
            chart->boxes->count = index;
    }
}

static struct error *extend_chart(struct chart *chart, const id_list *frames,
                                  const double amounts[2])
{
    const struct flame_source *source = chart->source;
    flame_boxes *boxes = chart->boxes;
    double start = flame_width(source, boxes->items[0].total);
    for (uint32_t depth = 1; depth <= frames->count; depth++) {
        uint32_t frame = frames->items[source->reversed ? frames->count - depth : depth - 1];
        uint32_t name = source->columns[AFTER].name_of_frame[frame];
        if (depth < chart->open.count && boxes->items[chart->open.items[depth]].name == name)
            continue;
        close_boxes(chart, depth);
        TRY_ALLOC(vec_push(&chart->open, boxes->count) &&
                  vec_push(boxes, (struct flame_box){name, depth, start}));
    }
    close_boxes(chart, frames->count + 1);
    for (enum side side = BEFORE; side <= AFTER; side++) {
        VEC_FOREACH (index, &chart->open)
            boxes->items[*index].total[side] += amounts[side];
        boxes->items[chart->open.items[frames->count]].self[side] += amounts[side];
    }
    return NULL;
}

struct error *flame_lay_out_chart(const struct flame_source *source, flame_boxes *ret)
{
    const struct query *query = source->columns[AFTER].query;
    CLEANUP(chart_deinit) struct chart chart = {{collect}, source, .boxes = ret};
    TRY(sample_log_replay_settled(&query->samples, &chart.sink));
    vec_sort(&chart.samples, compare_samples);

    CLEANUP(vec_deinit) id_list frames = {0};
    TRY_ALLOC(vec_push(ret, (struct flame_box){0}) && vec_push(&chart.open, 0));
    VEC_FOREACH (kept, &chart.samples) {
        struct sample sample = {kept->time_ns, kept->stack, kept->thread};
        TRY(aggregate_sample_frames(&query->aggregate, &sample, &frames));
        TRY(extend_chart(&chart, &frames, kept->amounts));
    }
    close_boxes(&chart, 1);
    return NULL;
}
