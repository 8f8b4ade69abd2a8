/* The page of a comparison. Its sites are the names of the diff. */
#include "base/macros.h"
#include "export/diff_json.h"
#include "report/report.h"
#include "report/stacks.h"

static void write_value(const struct diff *diff, struct json_writer *json)
{
    const struct diff_input *after = &diff->sides[AFTER].input;
    json_put_integer(json, "first_value", 0);
    json_begin_array(json, "values");
    json_begin_object(json, NULL);
    json_put_string(json, "name", query_value_name(after->query, after->type));
    json_put_string(json, "unit", diff_unit(diff));
    json_put_number(json, "total", diff->whole.amount[AFTER]);
    json_put_bool(json, "is_signed", true);
    json_end_object(json);
    json_end_array(json);
}

/* The viewer inverts a whole tree itself, but a thinned one has lost its leaves. */
static struct error *write_trees(const struct diff *diff, struct report_writer *writer)
{
    const struct tree_column columns[] = {diff_column(diff, AFTER), diff_column(diff, BEFORE)};
    struct tree_request request = {columns, ARRAY_SIZE(columns), .max_nodes = MAX_PAGE_NODES};
    bool is_thinned;
    TRY(report_write_summed_tree(writer, "tree", request, &is_thinned));
    request.reversed = true;
    return is_thinned ? report_write_summed_tree(writer, "inverted_tree", request, &is_thinned)
                      : NULL;
}

struct error *report_write_diff(const struct diff *diff, struct output *out)
{
    CLEANUP(report_writer_deinit) struct report_writer writer = {0};
    struct json_writer *json = &writer.json;
    TRY(report_writer_init(&writer, intern_count(&diff->names)));
    json_begin_array(json, "runs");
    for (enum side side = BEFORE; side <= AFTER; side++)
        report_write_run(&writer, &diff->sides[side].input.query->profile.run);
    json_end_array(json);
    json_begin_object(json, "comparison");
    diff_write_json(diff, MAX_REPORT_FUNCTIONS, json);
    json_end_object(json);
    write_value(diff, json);
    TRY(write_trees(diff, &writer));
    json_begin_array(json, "names");
    VEC_FOREACH (name, &writer.used_sites)
        json_put_text(json, NULL, diff_name(diff, *name), intern_size(&diff->names, *name));
    json_end_array(json);

    buffer_printf(&writer.summary, "Significant changes: %zu\n", diff->significant_count);
    for (size_t i = 0; i < MIN(diff->significant_count, SUMMARY_FUNCTIONS); i++) {
        const struct function_change *function = &diff->functions.items[i];
        report_summarize(&writer, function_change_status(function),
                         diff_name(diff, function->name));
    }
    CLEANUP(buffer_deinit) struct buffer title = {0};
    buffer_append_string(&title, diff->sides[BEFORE].input.title);
    if (diff->sides[BEFORE].input.query != diff->sides[AFTER].input.query)
        buffer_printf(&title, " \u2192 %s", diff->sides[AFTER].input.title);
    TRY(buffer_check(&title));
    return report_writer_finish(&writer, buffer_string(&title), out);
}
