/* Writes the data that viewer/data.ts describes. */
#include "report/report.h"

#include <math.h>

#include "base/macros.h"
#include "base/text.h"
#include "codec/page.h"
#include "export/diff_json.h"
#include "query/amount.h"
#include "query/functions.h"
#include "query/quality.h"
#include "report_assets.h"

enum {
    /* What a browser takes in a second or so. */
    MAX_NODES = 400000,
    MAX_FUNCTIONS = 20000,
    /* Listed for a reader without scripts. */
    SUMMARY_FUNCTIONS = 20,
};

struct report {
    struct output data;
    struct json_writer json;
    struct buffer summary;
    VEC(struct tree_column) columns;
    /* The page numbers the names that it uses. By name: that number plus one, or 0; and back. */
    id_list number_of_name, used_names;
};

static struct error *report_init(struct report *report, const struct intern_table *names)
{
    report->json.output = &report->data;
    json_begin_object(&report->json, NULL);
    TRY_ALLOC(vec_extend_to(&report->number_of_name, intern_count(names)) &&
              vec_reserve(&report->used_names, intern_count(names)));
    return NULL;
}

static void report_deinit(struct report *report)
{
    output_deinit(&report->data);
    buffer_deinit(&report->summary);
    vec_deinit(&report->columns);
    vec_deinit(&report->number_of_name);
    vec_deinit(&report->used_names);
}

static struct error *report_finish(struct report *report, const char *title, struct output *out)
{
    json_put_string(&report->json, "title", title);
    json_end_object(&report->json);
    const char *summary = buffer_string(&report->summary);
    TRY(buffer_check(&report->summary));
    static const struct page_viewer viewer = {report_js, REPORT_JS_HASH, report_css,
                                              REPORT_CSS_HASH, "the flame graph"};
    return page_write(&viewer, title, &report->data.pending, summary, out);
}

static void write_name_number(struct report *report, uint32_t name)
{
    uint32_t *number = &report->number_of_name.items[name];
    if (!*number) {
        report->used_names.items[report->used_names.count++] = name;
        *number = report->used_names.count;
    }
    json_put_integer(&report->json, NULL, *number - 1);
}

static void write_run(struct json_writer *json, const struct run_info *run)
{
    json_begin_object(json, NULL);
    json_begin_object(json, "facts");
    VEC_FOREACH (fact, &run->facts)
        json_put_string(json, fact->key, fact->value);
    json_end_object(json);
    json_put_number(json, "duration_ns", run->has_time ? (double)run->end_ns - run->start_ns : NAN);
    json_put_number(
        json, "started_ns",
        run->has_time && run->has_wall_clock ? (double)run->start_ns + run->wall_offset_ns : NAN);
    quality_write_json(run, json);
    json_end_object(json);
}

/* Most nodes have no amount of their own, so each column is pairs: a step in nodes, an amount. */
static void write_sparse(struct json_writer *json, const char *key, const struct call_tree *tree,
                         const double *amounts)
{
    json_begin_array(json, key);
    for (size_t column = 0; column < tree->column_count; column++) {
        json_begin_array(json, NULL);
        for (size_t id = 0, last = 0; id < tree->nodes.count; id++) {
            double amount = amounts[id * tree->column_count + column];
            if (amount != 0) {
                json_put_integer(json, NULL, (int64_t)(id - last));
                json_put_number(json, NULL, amount);
                last = id;
            }
        }
        json_end_array(json);
    }
    json_end_array(json);
}

static struct error *write_tree(struct report *report, bool reversed, bool *ret_thinned)
{
    struct json_writer *json = &report->json;
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    struct tree_request request = {report->columns.items, report->columns.count, reversed,
                                   .max_nodes = MAX_NODES};
    TRY(call_tree_build(&request, &tree));
    json_begin_object(json, reversed ? "inverted_tree" : "tree");
    json_begin_array(json, "parent_steps");
    for (size_t id = 1; id < tree.nodes.count; id++)
        json_put_integer(json, NULL, (int64_t)(id - tree.nodes.items[id].parent));
    json_end_array(json);
    json_begin_array(json, "names");
    for (size_t id = 1; id < tree.nodes.count; id++)
        write_name_number(report, tree.nodes.items[id].name);
    json_end_array(json);
    write_sparse(json, "self", &tree, tree.self.items);
    write_sparse(json, "omitted", &tree, tree.omitted.items);
    json_put_number(json, "thinned_below", tree.thinned_below);
    json_end_object(json);
    *ret_thinned = tree.thinned_below > 0;
    return NULL;
}

/* The viewer inverts a whole tree itself, but a thinned one has lost its leaves. */
static struct error *write_trees(struct report *report)
{
    bool thinned;
    TRY(write_tree(report, false, &thinned));
    return thinned ? write_tree(report, true, &thinned) : NULL;
}

static void write_names(struct report *report, const struct intern_table *names)
{
    json_begin_array(&report->json, "names");
    VEC_FOREACH (name, &report->used_names)
        json_put_text(&report->json, NULL, intern_get(names, *name), intern_size(names, *name));
    json_end_array(&report->json);
}

static struct error *write_origins(struct report *report, const struct query *query)
{
    AUTO_FREE struct name_origin *origins = frame_name_origins(&query->names, &query->profile);
    TRY_ALLOC(origins);
    json_begin_array(&report->json, "kinds");
    VEC_FOREACH (name, &report->used_names)
        json_put_string(&report->json, NULL, frame_kind_name(origins[*name].kind));
    json_end_array(&report->json);
    json_begin_array(&report->json, "places");
    VEC_FOREACH (name, &report->used_names) {
        uint32_t path = origins[*name].file ?: origins[*name].binary;
        json_put_string(&report->json, NULL, profile_string(&query->profile, path));
    }
    json_end_array(&report->json);
    return NULL;
}

static int compare_totals(const void *left, const void *right)
{
    const struct function_cost *a = left, *b = right;
    return fabs(a->total) != fabs(b->total) ? COMPARE(fabs(b->total), fabs(a->total))
                                            : COMPARE(a->name, b->name);
}

static void summarize(struct report *report, const char *figure, const char *name)
{
    buffer_printf(&report->summary, "%12s  ", figure);
    buffer_append_printable(&report->summary, name, strlen(name));
    buffer_append_byte(&report->summary, '\n');
}

/* Moves those with the most self to the front, and lists them. */
static void summarize_hottest(struct report *report, const struct query *query,
                              function_table *functions)
{
    quality_describe(&query->profile.run, &report->summary);
    buffer_append_byte(&report->summary, '\n');
    summarize(report, "self", "function");
    const char *unit = query_value_unit(query, query->value);
    for (size_t i = 0; i < MIN(functions->count, SUMMARY_FUNCTIONS); i++) {
        struct function_cost *best = &functions->items[i];
        for (size_t other = i; other < functions->count; other++)
            best = functions->items[other].self > best->self ? &functions->items[other] : best;
        struct function_cost chosen = *best;
        *best = functions->items[i];
        functions->items[i] = chosen;
        summarize(report, amount_readable(chosen.self, unit).text,
                  frame_name_text(&query->names, chosen.name));
    }
}

/* The table does not come from the tree, so it stays exact when that is thinned. */
static struct error *write_functions(struct report *report, const struct query *query,
                                     uint32_t type)
{
    struct json_writer *json = &report->json;
    CLEANUP(vec_deinit) function_table functions = {0};
    TRY(functions_sum(query, type, &functions));
    json_put_integer(json, "function_count", (int64_t)functions.count);
    if (functions.count > MAX_FUNCTIONS) {
        vec_sort(&functions, compare_totals);
        functions.count = MAX_FUNCTIONS;
    }
    json_begin_array(json, "functions");
    VEC_FOREACH (function, &functions) {
        json_begin_array(json, NULL);
        write_name_number(report, function->name);
        json_put_number(json, NULL, function->self);
        json_put_number(json, NULL, function->total);
        json_end_array(json);
    }
    json_end_array(json);
    if (type == query->value)
        summarize_hottest(report, query, &functions);
    return NULL;
}

static struct error *write_column(struct report *report, const char *key, struct tree_column column)
{
    json_put_integer(&report->json, key, (int64_t)report->columns.count);
    TRY_ALLOC(vec_push(&report->columns, column));
    return NULL;
}

static struct error *write_value(struct report *report, const struct query *query, uint32_t type)
{
    struct json_writer *json = &report->json;
    json_begin_object(json, NULL);
    json_put_string(json, "name", query_value_name(query, type));
    json_put_string(json, "unit", query_value_unit(query, type));
    json_put_number(json, "total", aggregate_total(&query->aggregate, type));
    TRY(write_column(report, "column", tree_column_of(query, type)));
    struct tree_column negative;
    if (tree_column_of_negative(query, type, &negative))
        TRY(write_column(report, "base_column", negative));
    TRY(write_functions(report, query, type));
    json_end_object(json);
    return NULL;
}

struct error *report_write(const struct query *query, const char *title, struct output *out)
{
    CLEANUP(report_deinit) struct report report = {0};
    TRY(report_init(&report, &query->names.texts));
    json_begin_array(&report.json, "runs");
    write_run(&report.json, &query->profile.run);
    json_end_array(&report.json);
    json_put_integer(&report.json, "first_value", query->value);
    json_begin_array(&report.json, "values");
    for (uint32_t type = 0; type < query_value_count(query); type++)
        TRY(write_value(&report, query, type));
    json_end_array(&report.json);
    TRY(write_trees(&report));
    write_names(&report, &query->names.texts);
    TRY(write_origins(&report, query));
    return report_finish(&report, run_info_fact(&query->profile.run, FACT_COMMAND) ?: title, out);
}

static struct error *write_compared_value(struct report *report, const struct diff *diff)
{
    struct json_writer *json = &report->json;
    const struct diff_input *after = &diff->sides[AFTER].input;
    json_put_integer(json, "first_value", 0);
    json_begin_array(json, "values");
    json_begin_object(json, NULL);
    json_put_string(json, "name", query_value_name(after->query, after->type));
    json_put_string(json, "unit", diff_unit(diff));
    json_put_number(json, "total", diff->whole.amount[AFTER]);
    TRY(write_column(report, "column", diff_column(diff, AFTER)));
    TRY(write_column(report, "base_column", diff_column(diff, BEFORE)));
    json_end_object(json);
    json_end_array(json);
    return NULL;
}

struct error *report_write_diff(const struct diff *diff, struct output *out)
{
    CLEANUP(report_deinit) struct report report = {0};
    TRY(report_init(&report, &diff->names));
    json_begin_array(&report.json, "runs");
    for (enum side side = BEFORE; side <= AFTER; side++)
        write_run(&report.json, &diff->sides[side].input.query->profile.run);
    json_end_array(&report.json);
    json_begin_object(&report.json, "comparison");
    diff_write_json(diff, MAX_FUNCTIONS, &report.json);
    json_end_object(&report.json);
    TRY(write_compared_value(&report, diff));
    TRY(write_trees(&report));
    write_names(&report, &diff->names);

    buffer_printf(&report.summary, "Significant changes: %zu\n", diff->significant_count);
    for (size_t i = 0; i < MIN(diff->significant_count, SUMMARY_FUNCTIONS); i++) {
        const struct function_change *function = &diff->functions.items[i];
        summarize(&report, function_change_status(function), diff_name(diff, function->name));
    }
    const char *before = diff->sides[BEFORE].input.title, *after = diff->sides[AFTER].input.title;
    CLEANUP(buffer_deinit) struct buffer title = {0};
    buffer_append_string(&title, before);
    if (diff->sides[BEFORE].input.query != diff->sides[AFTER].input.query)
        buffer_printf(&title, " \u2192 %s", after);
    TRY(buffer_check(&title));
    return report_finish(&report, buffer_string(&title), out);
}
