#include <math.h>

#include "base/macros.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/summary.h"
#include "query/amount.h"
#include "query/event_ratio.h"
#include "query/quality.h"

enum {
    DEFAULT_LIMIT = 20,
    /* A heading gives this much of the command, and names this many values and functions. */
    SHOWN_COMMAND_BYTES = 76,
    SHOWN_VALUES = 3,
    SHOWN_CHOSEN = 5,
};

struct settings {
    bool json;
    const char *limit, *sort, *callers, *callees;
    struct reading_options reading;
};

static const struct option_spec options[] = {
    {"limit", 'n', OPTION_STRING, offsetof(struct settings, limit), "ROWS",
     "show this many rows, or with 0 all; the default is 20, and all for --json"},
    {"sort", 0, OPTION_STRING, offsetof(struct settings, sort), "ORDER",
     "self (the default), total (the default for callers and callees) or name"},
    {"callers", 0, OPTION_STRING, offsetof(struct settings, callers), "FUNCTION",
     "show what calls the function of this name or, if there is none, those that it matches as a "
     "regular expression"},
    {"callees", 0, OPTION_STRING, offsetof(struct settings, callees), "FUNCTION",
     "show what the function calls"},
    {"json", 0, OPTION_FLAG, offsetof(struct settings, json), NULL, "write JSON"},
    {NULL},
};

/* One table of the output. */
struct listing {
    /* Its key in JSON, and the heading of its last column. */
    const char *key, *heading;
    struct side_by_side values;
    /* They give the order; the amounts to show are in `values`. */
    function_table rows;
    /* For callers and callees: of which functions, by name id, and their amounts together. */
    bool *chosen;
    struct function_cost chosen_cost;
};

struct top {
    struct query query;
    /* The values to show, the query's own first; and whether the user has named them. */
    id_list types;
    bool are_named;
    size_t limit;
    enum function_order order;
    struct listing listings[2];
    size_t listing_count;
};

static void top_deinit(struct top *top)
{
    for (size_t i = 0; i < top->listing_count; i++) {
        vec_deinit(&top->listings[i].rows);
        side_by_side_deinit(&top->listings[i].values);
        free(top->listings[i].chosen);
    }
    vec_deinit(&top->types);
    query_deinit(&top->query);
}

static struct error *parse_layout(const struct settings *settings, struct top *top)
{
    static const char *const orders[] = {
        [ORDER_SELF] = "self", [ORDER_TOTAL] = "total", [ORDER_NAME] = "name"};
    top->limit = settings->json ? SIZE_MAX : DEFAULT_LIMIT;
    TRY(inputs_parse_limit(settings->limit, &top->limit));
    bool related = settings->callers || settings->callees;
    if (related && settings->reading.by)
        return error_usage(
            "callers and callees are not split by %s; pick one with --thread or --label",
            settings->reading.by);
    const char *order = settings->sort ?: orders[related ? ORDER_TOTAL : ORDER_SELF];
    for (top->order = 0; top->order < ARRAY_SIZE(orders); top->order++) {
        if (!strcmp(order, orders[top->order]))
            return NULL;
    }
    return error_usage("--sort takes self, total or name, not '%s'", order);
}

/* Of a recording, every value that has anything is shown, but for those that count the samples of
 * another. */
static struct error *choose_values(struct top *top)
{
    const struct query *query = &top->query;
    if ((top->are_named = top->types.count))
        return NULL;
    TRY_ALLOC(vec_push(&top->types, query->value));
    bool is_recording = run_info_fact(&query->profile.run, FACT_ENGINE);
    for (uint32_t type = 0; is_recording && type < query_value_count(query); type++) {
        const char *dash = strrchr(query_value_name(query, type), '-');
        if (type != query->value && strcmp(dash ?: "", "-samples") != 0 &&
            aggregate_total(&query->aggregate, type) != 0)
            TRY_ALLOC(vec_push(&top->types, type));
    }
    return NULL;
}

static struct error *add_listing(struct top *top, const struct settings *settings)
{
    struct listing *listing = &top->listings[top->listing_count++];
    unsigned details = top->query.aggregate.details;
    *listing =
        (struct listing){"functions", details & DETAIL_THREAD_FRAMES      ? "thread: function"
                                      : details & DETAIL_CONTAINER_FRAMES ? "container: function"
                                                                          : "function"};
    VEC_FOREACH (type, &top->types) {
        CLEANUP(vec_deinit) function_table costs = {0};
        TRY((settings->reading.by ? functions_by_lead : functions_sum)(&top->query, *type, &costs));
        TRY(side_by_side_add(&listing->values, &top->query, *type, &costs));
    }
    return NULL;
}

static struct error *add_related(struct top *top, enum relation relation, const char *wanted)
{
    const struct query *query = &top->query;
    struct listing *listing = &top->listings[top->listing_count++];
    *listing = relation == RELATION_CALLERS ? (struct listing){"callers", "caller"}
                                            : (struct listing){"callees", "callee"};
    TRY(functions_choose(query, listing->key, wanted, &listing->chosen));
    VEC_FOREACH (type, &top->types) {
        CLEANUP(vec_deinit) function_table costs = {0};
        struct function_cost unused;
        TRY(functions_related(query, *type, listing->chosen, relation, &costs,
                              type == top->types.items ? &listing->chosen_cost : &unused));
        TRY(side_by_side_add(&listing->values, query, *type, &costs));
    }
    return NULL;
}

static void write_json_amounts(const struct function_cost *cost, double whole,
                               struct json_writer *json)
{
    json_put_number(json, "self", cost->self);
    json_put_number(json, "total", cost->total);
    json_put_number(json, "self_share", cost->self / whole);
    json_put_number(json, "total_share", cost->total / whole);
}

static void write_json_function(const struct query *query, const struct side_by_side *values,
                                const struct function_cost *cost, const struct name_origin *origin,
                                double whole, struct json_writer *json)
{
    const struct profile *profile = &query->profile;
    json_begin_object(json, NULL);
    json_put_text(json, "name", frame_name_text(&query->names, cost->name),
                  intern_size(&query->names.texts, cost->name));
    write_json_amounts(cost, whole, json);
    json_put_string(json, "kind", frame_kind_name(origin->kind));
    json_put_string(json, "binary",
                    origin->binary ? profile_string(profile, origin->binary) : NULL);
    json_put_string(json, "file", origin->file ? profile_string(profile, origin->file) : NULL);
    if (query->lines)
        json_put_number(json, "line", origin->line ? (double)origin->line : NAN);
    if (query->aggregate.details & DETAIL_THREAD_FRAMES)
        json_put_string(json, "thread", lead_name(query, cost->lead));
    if (query->aggregate.details & DETAIL_CONTAINER_FRAMES)
        json_put_string(json, "container", lead_name(query, cost->lead));
    if (values->columns.count > 1) {
        json_begin_object(json, "values");
        VEC_FOREACH (column, &values->columns) {
            struct function_cost cell = side_by_side_cell(column, cost);
            json_begin_object(json, query_value_name(query, column->type));
            write_json_amounts(&cell, column->whole, json);
            json_end_object(json);
        }
        json_end_object(json);
    }
    struct event_ratio ratio = event_ratio_choose(query, values);
    if (ratio.name) {
        json_put_number(json, "self_ratio", event_ratio_cell(&ratio, cost).self);
        json_put_number(json, "total_ratio", event_ratio_cell(&ratio, cost).total);
    }
    json_end_object(json);
}

static void write_json_ratio(const struct query *query, const struct side_by_side *values,
                             struct json_writer *json)
{
    struct event_ratio ratio = event_ratio_choose(query, values);
    if (!ratio.name)
        return;
    json_begin_object(json, "ratio");
    json_put_string(json, "numerator", query_value_name(query, ratio.numerator->type));
    json_put_string(json, "denominator", query_value_name(query, ratio.denominator->type));
    json_put_number(json, "total", event_ratio_whole(&ratio));
    json_end_object(json);
}

static void write_json_chosen(const struct query *query, const struct listing *listing,
                              double whole, struct json_writer *json)
{
    char key[16];
    snprintf(key, sizeof(key), "%s_of", listing->key);
    json_begin_object(json, key);
    json_begin_array(json, "names");
    for (uint32_t name = 0; name < frame_name_count(&query->names); name++) {
        if (listing->chosen[name])
            json_put_string(json, NULL, frame_name_text(&query->names, name));
    }
    json_end_array(json);
    write_json_amounts(&listing->chosen_cost, whole, json);
    json_end_object(json);
}

static struct error *write_json(const struct top *top)
{
    const struct query *query = &top->query;
    double whole = aggregate_total(&query->aggregate, query->value);
    AUTO_FREE struct name_origin *origins = frame_name_origins(&query->names, &query->profile);
    TRY_ALLOC(origins);
    CLEANUP(output_deinit) struct output out = {0};
    TRY(output_open(&out, NULL));

    struct json_writer json = {&out};
    json_begin_object(&json, NULL);
    json_put_string(&json, "value", query_value_name(query, query->value));
    json_put_string(&json, "unit", query_value_unit(query, query->value));
    json_put_number(&json, "total", whole);
    json_begin_array(&json, "values");
    VEC_FOREACH (column, &top->listings[0].values.columns) {
        json_begin_object(&json, NULL);
        json_put_string(&json, "name", query_value_name(query, column->type));
        json_put_string(&json, "unit", query_value_unit(query, column->type));
        json_put_number(&json, "total", column->whole);
        json_end_object(&json);
    }
    json_end_array(&json);
    write_json_ratio(query, &top->listings[0].values, &json);
    quality_write_json(&query->profile.run, &json);
    for (size_t i = 0; i < top->listing_count; i++) {
        const struct listing *listing = &top->listings[i];
        if (listing->chosen)
            write_json_chosen(query, listing, whole, &json);
        json_begin_array(&json, listing->key);
        for (size_t row = 0; row < MIN(top->limit, listing->rows.count); row++) {
            const struct function_cost *cost = &listing->rows.items[row];
            write_json_function(query, &listing->values, cost, &origins[cost->name], whole, &json);
        }
        json_end_array(&json);
    }
    json_end_object(&json);
    output_byte(&out, '\n');
    return output_finish(&out);
}

/* Prints what `line` holds, which may come from the input. */
static struct error *print_safely(struct buffer *line)
{
    CLEANUP(buffer_deinit) struct buffer safe = {0};
    const char *text = buffer_string(line);
    buffer_append_printable(&safe, text, strlen(text));
    puts(buffer_string(&safe));
    line->size = 0;
    return buffer_check(line) ?: buffer_check(&safe);
}

static bool is_shown(const struct top *top, uint32_t type)
{
    VEC_FOREACH (shown, &top->types) {
        if (*shown == type)
            return true;
    }
    return false;
}

static void append_other_values(const struct top *top, struct buffer *line)
{
    const struct query *query = &top->query;
    size_t count = 0;
    for (uint32_t type = 0; type < query_value_count(query); type++) {
        if (!is_shown(top, type) && ++count <= SHOWN_VALUES)
            buffer_printf(line, "%s%s", count > 1 ? ", " : " (also --value ",
                          query_value_name(query, type));
    }
    buffer_append_string(line, count > SHOWN_VALUES ? ", ...)" : count ? ")" : "");
}

static struct error *print_heading(const struct top *top)
{
    const struct query *query = &top->query;
    const struct run_info *run = &query->profile.run;
    const char *command = run_info_fact(run, FACT_COMMAND);
    CLEANUP(buffer_deinit) struct buffer line = {0};
    if (command) {
        buffer_printf(&line, "%.*s%s", SHOWN_COMMAND_BYTES, command,
                      strlen(command) > SHOWN_COMMAND_BYTES ? "..." : "");
        TRY(print_safely(&line));
    }
    TRY(print_quality(run, stdout));
    VEC_FOREACH (column, &top->listings[0].values.columns)
        buffer_printf(&line, "%s%s: %s", line.size ? ", " : "",
                      query_value_name(query, column->type),
                      amount_readable(column->whole, query_value_unit(query, column->type)).text);
    append_other_values(top, &line);
    struct event_ratio ratio = event_ratio_choose(query, &top->listings[0].values);
    if (ratio.name && !isnan(event_ratio_whole(&ratio))) {
        TRY(print_safely(&line));
        buffer_printf(&line, "%s (%s / %s): %.3g", ratio.name,
                      query_value_name(query, ratio.numerator->type),
                      query_value_name(query, ratio.denominator->type), event_ratio_whole(&ratio));
    }
    return print_safely(&line);
}

static struct error *print_chosen(const struct query *query, const struct listing *listing)
{
    const char *unit = query_value_unit(query, query->value);
    CLEANUP(buffer_deinit) struct buffer line = {0};
    size_t count = 0;
    buffer_printf(&line, "%s of", listing->key);
    for (uint32_t name = 0; name < frame_name_count(&query->names); name++) {
        if (listing->chosen[name] && ++count <= SHOWN_CHOSEN)
            buffer_printf(&line, "%s %s", count > 1 ? "," : "",
                          frame_name_text(&query->names, name));
    }
    if (count > SHOWN_CHOSEN)
        buffer_printf(&line, " and %zu more", count - SHOWN_CHOSEN);
    buffer_printf(
        &line, " (self %s, total %s):%s", amount_readable(listing->chosen_cost.self, unit).text,
        amount_readable(listing->chosen_cost.total, unit).text, listing->rows.count ? "" : " none");
    return print_safely(&line);
}

static struct error *print_text(const struct top *top)
{
    TRY(print_heading(top));
    for (size_t i = 0; i < top->listing_count; i++) {
        const struct listing *listing = &top->listings[i];
        putchar('\n');
        if (listing->chosen)
            TRY(print_chosen(&top->query, listing));
        else if (!listing->rows.count)
            puts("No samples.");
        if (listing->rows.count && top->types.count > 1)
            TRY(print_side_by_side(&top->query, &listing->values, &listing->rows, top->limit,
                                   top->order, listing->heading, stdout));
        else if (listing->rows.count)
            TRY(print_functions(&top->query, &listing->rows, top->limit, listing->heading, stdout));
        if (listing->rows.count > top->limit)
            printf("%zu more; -n 0 shows all.\n", listing->rows.count - top->limit);
    }
    return NULL;
}

static struct error *run(void *parsed, const string_list *operands, int *ret_status)
{
    const struct settings *settings = parsed;
    CLEANUP(top_deinit) struct top top = {0};
    TRY(parse_layout(settings, &top));
    struct load_request request = {.named_values = &top.types};
    TRY(inputs_load(&settings->reading, operands->items, operands->count, request, &top.query));
    TRY(choose_values(&top));
    if (settings->callers)
        TRY(add_related(&top, RELATION_CALLERS, settings->callers));
    if (settings->callees)
        TRY(add_related(&top, RELATION_CALLEES, settings->callees));
    if (!top.listing_count)
        TRY(add_listing(&top, settings));
    /* Unless the user has put a value first, what stands out in any of them comes on top. */
    bool by_share = top.types.count > 1 && !top.are_named && !settings->json;
    for (size_t i = 0; i < top.listing_count; i++) {
        TRY(side_by_side_rows(&top.listings[i].values, by_share, &top.listings[i].rows));
        sort_functions(&top.query, top.order, &top.listings[i].rows);
    }
    return settings->json ? write_json(&top) : print_text(&top);
}

const struct command top_command = {
    .name = "top",
    .summary = "list the hottest functions, or the callers and callees of one",
    .usage = "INPUT... [OPTIONS]",
    .description = "Lists functions by self (spent in the function itself) and total (in it and in "
                   "all that it calls).\nINPUT is a recording, a folder of them, another "
                   "profiler's file, or - for a pipe. Several merge.\n",
    .examples = "  stackheat top profile.heat\n"
                "  stackheat top profile.heat --callers malloc\n"
                "  stackheat top profile.heat --value wall-time,cpu-time,alloc-size\n"
                "  stackheat top profile.heat --lines --focus parse_ --from 2s\n"
                "  perf script | stackheat top - --sort total --json\n",
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {READING_OPTIONS_TITLE, reading_option_specs, offsetof(struct settings, reading)},
            {NULL},
        },
    .settings_size = sizeof(struct settings),
    .run = run,
};
