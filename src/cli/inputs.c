#include "cli/inputs.h"

#include <sys/stat.h>

#include "cli/terminal.h"
#include "import/input.h"
#include "query/amount.h"

#define FIELD(name) offsetof(struct reading_options, name)

const struct option_spec reading_option_specs[] = {
    {"value", 0, OPTION_STRING, FIELD(value), "NAME",
     "the value to show, such as cpu-time or cpu-samples; 'stackheat info' lists an input's"},
    {"from", 0, OPTION_STRING, FIELD(filters.from), "TIME",
     "only from this time: since the start (2.5s), before the end (-1h), or an ISO time"},
    {"to", 0, OPTION_STRING, FIELD(filters.to), "TIME", "only up to this time"},
    {"pid", 0, OPTION_LIST, FIELD(filters.pids), "PID[,PID]",
     "only these processes, by id or name"},
    {"thread", 0, OPTION_LIST, FIELD(filters.threads), "TID[,TID]",
     "only these threads, by id or name"},
    {"state", 0, OPTION_LIST, FIELD(filters.states), "STATE",
     "only while running, runnable or blocked"},
    {"label", 0, OPTION_LIST, FIELD(filters.labels), "KEY=VALUE", "only samples with this label"},
    {"focus", 0, OPTION_LIST, FIELD(filters.focus), "REGEX",
     "only stacks that hold a matching function"},
    {"ignore", 0, OPTION_LIST, FIELD(filters.ignore), "REGEX",
     "leave out stacks that hold a matching function"},
    {"by", 0, OPTION_STRING, FIELD(by), "thread",
     "keep threads apart, each under a frame of its own"},
    {"lines", 0, OPTION_FLAG, FIELD(lines), NULL,
     "keep source lines apart, and show their numbers"},
    {NULL},
};

/* Notes what one input has, before the filters. */
struct census {
    struct sample_sink sink, *next;
    const char *name;
    /* By value type. Empty if the input has no samples. */
    VEC(bool) has_value;
};

typedef VEC(struct census) census_list;

static void census_list_deinit(census_list *list)
{
    VEC_FOREACH (census, list)
        vec_deinit(&census->has_value);
    vec_deinit(list);
}

static struct error *take(struct sample_sink *sink, const struct sample *sample)
{
    struct census *census = (struct census *)sink;
    for (uint32_t i = 0; i < sample->value_count; i++) {
        TRY_ALLOC(vec_extend_to(&census->has_value, (size_t)sample->values[i].type + 1));
        census->has_value.items[sample->values[i].type] = true;
    }
    return census->next->take(census->next, sample);
}

static bool has_value(const struct census *census, uint32_t type)
{
    return type < census->has_value.count && census->has_value.items[type];
}

static void show_progress(void *context, const char *name, uint64_t done, uint64_t total)
{
    if (total)
        terminal_progress("reading %.50s: %.0f%%", name, 100.0 * (double)done / (double)total);
    else
        terminal_progress("reading %.50s: %s", name,
                          amount_readable((double)done, UNIT_BYTES).text);
}

/* As --value takes it. */
static void append_value_name(const struct query *query, uint32_t type, struct buffer *out)
{
    uint32_t first = type;
    query_find_value(query, query_value_name(query, type), &first);
    buffer_append_string(out, query_value_name(query, type));
    if (first != type)
        buffer_printf(out, "/%s", query_value_unit(query, type));
}

/* Lists the values that `census` has or, if it is NULL, all. */
static const char *list_values(const struct query *query, const struct census *census,
                               struct buffer *out)
{
    for (uint32_t type = 0; type < query_value_count(query); type++) {
        if (census && !has_value(census, type))
            continue;
        buffer_append_string(out, out->size ? ", " : "");
        append_value_name(query, type, out);
    }
    return buffer_string(out);
}

static struct error *pick_value(struct query *query, const char *name, const char *preferred)
{
    if (!name && preferred)
        query_find_value(query, preferred, &query->value);
    if (!name || query_find_value(query, name, &query->value))
        return NULL;
    CLEANUP(buffer_deinit) struct buffer known = {0};
    return error_new("the input has no value '%s'. It has: %s.", name,
                     list_values(query, NULL, &known));
}

static struct error *warn_if_left_out(struct query *query, const struct census *census)
{
    if (!census->has_value.count || has_value(census, query->value))
        return NULL;
    CLEANUP(buffer_deinit) struct buffer picked = {0}, known = {0};
    append_value_name(query, query->value, &picked);
    return run_info_warn(&query->profile.run,
                         "%s adds nothing to this: it has no %s, only %s. Choose with --value.",
                         census->name, buffer_string(&picked), list_values(query, census, &known));
}

static bool has_lines(const struct profile *profile)
{
    for (uint32_t id = 0; id < intern_count(&profile->frames); id++) {
        if (profile_frame(profile, id)->line)
            return true;
    }
    return false;
}

static bool has_threads(const struct profile *profile)
{
    for (uint32_t id = 0; id < intern_count(&profile->threads); id++) {
        if (profile_thread(profile, id)->tid || profile_thread(profile, id)->name)
            return true;
    }
    return false;
}

static struct error *warn_of_idle_options(const struct reading_options *options,
                                          struct query *query)
{
    struct run_info *run = &query->profile.run;
    if (!query->aggregate.rows.count)
        return NULL;
    if (options->lines && !has_lines(&query->profile))
        TRY(run_info_warn(run, "--lines has no effect: the input has no line numbers. For native "
                               "code they need debug information (-g)."));
    if (options->by && !has_threads(&query->profile))
        TRY(run_info_warn(run, "--by thread has no effect: the input names no threads."));
    return NULL;
}

static struct error *load(const struct reading_options *options, const char *const *paths,
                          size_t count, struct load_request request, struct query *query)
{
    TRY(query_init(query, &options->filters,
                   request.details | (options->by ? DETAIL_THREAD_FRAMES : 0)));
    CLEANUP(census_list_deinit) census_list inputs = {0};
    TRY_ALLOC(vec_extend_to(&inputs, count));
    const struct input_options input_options = {.progress = {show_progress}};
    for (size_t i = 0; i < count; i++) {
        const char *name = strcmp(paths[i], "-") != 0 ? paths[i] : "standard input";
        inputs.items[i] = (struct census){{take}, query_sink(query), name};
        TRY(input_read(paths[i], &input_options, &query->profile, &inputs.items[i].sink));
    }
    TRY(query_finish(query, options->lines));
    TRY(pick_value(query, options->value, request.preferred_value));
    for (size_t i = 0; i < count && !request.all_values; i++)
        TRY(warn_if_left_out(query, &inputs.items[i]));
    return warn_of_idle_options(options, query);
}

struct error *inputs_load(const struct reading_options *options, const char *const *paths,
                          size_t count, struct load_request request, struct query *ret)
{
    if (!count)
        return error_usage("no input: name a recording or another profile, or - for a pipe");
    if (options->by && strcmp(options->by, "thread") != 0)
        return error_usage("--by takes 'thread', not '%s'", options->by);
    struct error *error = load(options, paths, count, request, ret);
    terminal_progress_clear();
    if (!error && !request.quiet) {
        VEC_FOREACH (warning, &ret->profile.run.warnings)
            terminal_message("%s", *warning);
    }
    return error;
}

struct error *inputs_check_output(const char *output, const char *const *paths, size_t count)
{
    struct stat target, input;
    if (!output || stat(output, &target) || !S_ISREG(target.st_mode))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (!stat(paths[i], &input) && input.st_dev == target.st_dev &&
            input.st_ino == target.st_ino)
            return error_usage("-o %s would replace an input; choose another name", output);
    }
    return NULL;
}
