#include "report/report.h"

#include <math.h>

#include "base/macros.h"
#include "query/amount.h"
#include "query/functions.h"
#include "query/quality.h"
#include "report/samples.h"
#include "report/summaries.h"

enum {
    /* Each node takes a row for each stretch of time, so fewer nodes leave time finer. */
    THINNED_NODES_WITH_TIME = 40000,
    THINNED_NODES = 150000,
};

typedef VEC(struct tree_column) column_list;

static int compare_totals(const void *left, const void *right)
{
    const struct function_cost *a = left, *b = right;
    return COMPARE(fabs(b->total), fabs(a->total)) ?: COMPARE(a->name, b->name);
}

/* Moves those with the most self to the front, and lists them. */
static struct error *summarize_hottest(struct report_writer *writer)
{
    const struct query *query = writer->query;
    CLEANUP(vec_deinit) function_table functions = {0};
    TRY(functions_sum(query, query->value, &functions));
    quality_describe(&query->profile.run, &writer->summary);
    buffer_append_byte(&writer->summary, '\n');
    report_summarize(writer, "self", "function");
    const char *unit = query_value_unit(query, query->value);
    for (size_t i = 0; i < MIN(functions.count, SUMMARY_FUNCTIONS); i++) {
        struct function_cost *best = &functions.items[i];
        for (size_t other = i; other < functions.count; other++)
            best = functions.items[other].self > best->self ? &functions.items[other] : best;
        struct function_cost chosen = *best;
        *best = functions.items[i];
        functions.items[i] = chosen;
        report_summarize(writer, amount_readable(chosen.self, unit).text,
                         frame_name_text(&query->names, chosen.name));
    }
    return NULL;
}

/* The viewer sums a whole tree itself, but a thinned one has lost functions. */
static struct error *write_functions(struct report_writer *writer, uint32_t type)
{
    struct json_writer *json = &writer->json;
    CLEANUP(vec_deinit) function_table functions = {0};
    TRY(functions_sum(writer->query, type, &functions));
    json_put_integer(json, "function_count", (int64_t)functions.count);
    vec_sort(&functions, compare_totals);
    json_begin_array(json, "functions");
    for (size_t i = 0; i < MIN(functions.count, MAX_REPORT_FUNCTIONS); i++) {
        json_begin_array(json, NULL);
        report_put_name(writer, NULL, functions.items[i].name);
        json_put_number(json, NULL, functions.items[i].self);
        json_put_number(json, NULL, functions.items[i].total);
        json_end_array(json);
    }
    json_end_array(json);
    return NULL;
}

static struct error *write_values(struct report_writer *writer, bool with_functions)
{
    const struct query *query = writer->query;
    struct json_writer *json = &writer->json;
    json_put_integer(json, "first_value", query->value);
    json_begin_array(json, "values");
    for (uint32_t type = 0; type < query_value_count(query); type++) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", query_value_name(query, type));
        json_put_string(json, "unit", query_value_unit(query, type));
        json_put_number(json, "total", aggregate_total(&query->aggregate, type));
        json_put_bool(json, "is_signed",
                      tree_column_of_negative(query, type, &(struct tree_column){0}));
        if (with_functions)
            TRY(write_functions(writer, type));
        json_end_object(json);
    }
    json_end_array(json);
    return NULL;
}

/* A column for each value, and after those one for each negative part. */
static struct error *list_columns(const struct report_writer *writer, column_list *ret)
{
    const struct query *query = writer->query;
    for (uint32_t type = 0; type < query_value_count(query); type++)
        TRY_ALLOC(vec_push(ret, tree_column_of(query, type)));
    for (uint32_t type = 0; type < query_value_count(query); type++) {
        struct tree_column negative;
        TRY_ALLOC(!tree_column_of_negative(query, type, &negative) || vec_push(ret, negative));
    }
    VEC_FOREACH (column, ret)
        column->name_of_frame = writer->site_of_frame.items;
    return NULL;
}

static struct error *write_stacks(struct report_writer *writer)
{
    CLEANUP(vec_deinit) column_list columns = {0};
    CLEANUP(page_tree_deinit) struct page_tree tree = {0};
    size_t max_nodes =
        writer->query->profile.run.has_time ? THINNED_NODES_WITH_TIME : THINNED_NODES;
    TRY(list_columns(writer, &columns));
    TRY(page_tree_init(&tree, writer, columns.items, columns.count, max_nodes));
    TRY(report_write_samples(writer, &tree));
    json_begin_object(&writer->json, "tree");
    page_tree_write(&tree, writer);
    json_end_object(&writer->json);

    bool is_thinned = tree.thinned_below > 0;
    TRY(write_values(writer, is_thinned));
    if (!is_thinned)
        return NULL;
    struct tree_request request = {columns.items, columns.count, true, tree.thinned_below,
                                   max_nodes};
    return report_write_summed_tree(writer, "inverted_tree", request, &is_thinned);
}

struct error *report_write(const struct query *query, const struct report_request *request,
                           struct output *out)
{
    const struct run_info *run = &query->profile.run;
    CLEANUP(report_writer_deinit) struct report_writer writer = {0};
    TRY(report_writer_init_query(&writer, query, request->sources));
    json_begin_array(&writer.json, "runs");
    report_write_run(&writer, run);
    json_end_array(&writer.json);
    TRY(write_stacks(&writer));
    report_items_write(request->items, &writer);
    TRY(report_write_gpu(&writer, &request->items->gpu));
    TRY(report_write_waits(&writer));
    TRY(report_write_metrics(&writer, request->metrics, request->metric_ids));
    report_write_heap_peak(&writer);
    if (request->sources)
        TRY(report_write_sources(&writer, request->source_folder, request->sources));
    TRY(report_write_sites(&writer));
    TRY(summarize_hottest(&writer));
    return report_writer_finish(&writer, run_info_fact(run, FACT_COMMAND) ?: request->title, out);
}
