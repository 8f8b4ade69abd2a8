#include "export/trace_rows.h"

#include "base/macros.h"

/* A viewer adds times as floating-point microseconds. Slices that touch could then overlap by a
 * nanosecond. */
#define MARGIN_NS 2

void row_group_deinit(struct row_group *group)
{
    buffer_deinit(&group->title);
    vec_deinit(&group->rows);
    vec_deinit(&group->free_ns);
}

void row_group_begin(struct row_group *group, uint32_t pid)
{
    group->title.size = group->rows.count = group->free_ns.count = 0;
    group->pid = pid;
}

static struct error *double_tree(struct row_group *group)
{
    size_t old_rows = group->free_ns.count / 2, rows = MAX(2 * old_rows, 1);
    TRY_ALLOC(vec_extend_to(&group->free_ns, 2 * rows));
    int64_t *tree = group->free_ns.items;
    for (size_t row = 0; row < rows; row++)
        tree[rows + row] = row < old_rows ? tree[old_rows + row] : INT64_MIN;
    for (size_t node = rows - 1; node; node--)
        tree[node] = MIN(tree[2 * node], tree[2 * node + 1]);
    return NULL;
}

static struct error *claim_row(struct row_group *group, int64_t start_ns, int64_t end_ns,
                               size_t *ret)
{
    if (!group->free_ns.count || group->free_ns.items[1] > start_ns)
        TRY(double_tree(group));
    int64_t *tree = group->free_ns.items;
    size_t rows = group->free_ns.count / 2, node = 1;
    while (node < rows)
        node = 2 * node + (tree[2 * node] > start_ns);
    *ret = node - rows;
    tree[node] = end_ns + MARGIN_NS;
    while ((node /= 2))
        tree[node] = MIN(tree[2 * node], tree[2 * node + 1]);
    return NULL;
}

static struct error *add_row(struct row_group *group, struct trace *trace)
{
    size_t title_size = group->title.size;
    if (group->rows.count)
        buffer_printf(&group->title, " (%zu)", group->rows.count + 1);
    struct trace_row row;
    TRY(trace_add_row(trace, group->pid, buffer_string(&group->title), &row));
    group->title.size = title_size;
    TRY_ALLOC(vec_push(&group->rows, (struct packed_row){row}));
    return buffer_check(&group->title);
}

struct error *row_group_begin_slice(struct row_group *group, struct trace *trace,
                                    const char *category, const char *name, int64_t start_ns,
                                    int64_t end_ns, struct packed_row **ret)
{
    size_t index;
    TRY(claim_row(group, start_ns, end_ns, &index));
    if (index == group->rows.count)
        TRY(add_row(group, trace));
    *ret = &group->rows.items[index];
    trace_begin_event(trace, (*ret)->row, "X", category, name);
    trace_put_time(trace, "ts", start_ns);
    trace_put_time(trace, "dur", end_ns - start_ns);
    json_begin_object(&trace->json, "args");
    return NULL;
}
