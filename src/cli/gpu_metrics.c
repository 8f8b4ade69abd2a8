#include "cli/gpu_metrics.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/terminal.h"

#define FACT_METRIC_PREFIX "gpu_metric."

struct error *gpu_metrics_describe(const struct metric_set *set, const metric_ids *wanted,
                                   struct run_info *run)
{
    AUTO_FREE bool *is_used = calloc(set->metrics.count + 1, sizeof(*is_used));
    TRY_ALLOC(is_used);
    CLEANUP(buffer_deinit) struct buffer key = {0};
    VEC_FOREACH (id, wanted)
        is_used[*id] = true;
    for (size_t i = set->order.count; i--;) {
        const struct metric *metric = &set->metrics.items[set->order.items[i]];
        /* The text alone does not say that a formula is scaled, or takes rates. */
        if (!is_used[set->order.items[i]] || metric->scope == SCOPE_BUILT_IN || !*metric->text ||
            metric->scale != 1 || metric->takes_rates)
            continue;
        VEC_FOREACH (id, &metric->references) {
            if (*id != METRIC_NONE)
                is_used[*id] = true;
        }
        key.size = 0;
        buffer_printf(&key, FACT_METRIC_PREFIX "%s", metric->name);
        TRY(run_info_set_fact(run, buffer_string(&key), metric->text));
    }
    return buffer_check(&key);
}

void gpu_metrics_deinit(struct gpu_metrics *metrics)
{
    if (metrics->evaluator)
        evaluator_destroy(metrics->evaluator);
    metric_choice_deinit(&metrics->choice);
    vec_deinit(&metrics->columns);
    vec_deinit(&metrics->definitions);
    vec_deinit(&metrics->counters);
    arena_deinit(&metrics->texts);
}

/* The user's files take the place of the recording's formulas, and a --define comes after them. */
static struct error *load_definitions(struct gpu_metrics *metrics,
                                      const struct metric_options *options,
                                      const struct run_info *run)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    VEC_FOREACH (fact, &run->facts) {
        if (options->files.count || !starts_with(fact->key, FACT_METRIC_PREFIX))
            continue;
        text.size = 0;
        buffer_printf(&text, "%s=%s", fact->key + strlen(FACT_METRIC_PREFIX), fact->value);
        TRY(buffer_check(&text));
        const char *definition = arena_copy(&metrics->texts, text.data, text.size);
        TRY_ALLOC(definition && vec_push(&metrics->definitions, definition));
    }
    VEC_FOREACH (definition, &options->definitions)
        TRY_ALLOC(vec_push(&metrics->definitions, *definition));
    struct metric_options all = *options;
    all.definitions = metrics->definitions;
    return metric_options_load(&all, run, &metrics->choice);
}

/* A name that is counted has its column already, also where it is a metric of no more than that. */
static struct error *add_column(struct gpu_metrics *metrics, const char *name, uint32_t metric)
{
    size_t size = strlen(name);
    VEC_FOREACH (counter, &metrics->counters) {
        if (!strcmp(counter->name, name) ||
            (!strncmp(counter->name, name, size) && counter->name[size] == '['))
            return NULL;
    }
    VEC_FOREACH (column, &metrics->columns) {
        if (!strcmp(column->name, name))
            return NULL;
    }
    TRY_ALLOC(
        vec_push(&metrics->columns, (struct metric_column){name, metric, .last.number = NAN}));
    return NULL;
}

static struct error *add_asked_for(struct gpu_metrics *metrics, const char *list)
{
    char *rest = arena_copy(&metrics->texts, list, strlen(list));
    TRY_ALLOC(rest);
    for (const char *name; (name = strsep(&rest, " "));) {
        if (*name && metrics->columns.count < MAX_GPU_COUNTERS)
            TRY(add_column(metrics, name, metric_find(&metrics->choice.set, name)));
    }
    return NULL;
}

struct error *gpu_metrics_init(struct gpu_metrics *metrics, const struct metric_options *options,
                               const struct profile *profile, const struct gpu_launches *launches)
{
    const char *asked_for = run_info_fact(&profile->run, FACT_GPU_COUNTERS);
    if (!asked_for && !metric_options_given(options))
        return NULL;
    VEC_FOREACH (counter, &launches->counters)
        TRY_ALLOC(vec_push(&metrics->counters,
                           (struct counter_column){profile_string(profile, *counter)}));
    TRY(load_definitions(metrics, options, &profile->run));
    if (asked_for && !options->names.count)
        TRY(add_asked_for(metrics, asked_for));

    /* A file has hundreds of metrics, so where it is there to define those that were asked for, it
     * adds none of its own. */
    const struct metric_set *set = &metrics->choice.set;
    bool skips_files = metrics->columns.count;
    /* Each --define has a scope of its own, and they were loaded last. */
    uint32_t first_defined = set->last_scope + 1 - options->definitions.count;
    VEC_FOREACH (id, &metrics->choice.ids) {
        const struct metric *metric = &set->metrics.items[*id];
        bool is_from_file = options->files.count && metric->scope != SCOPE_BUILT_IN;
        if (options->names.count || metric->scope >= first_defined ||
            (is_from_file && !skips_files))
            TRY(add_column(metrics, metric->name, *id));
    }

    metric_ids *wanted = &metrics->choice.ids;
    wanted->count = 0;
    VEC_FOREACH (column, &metrics->columns)
        TRY_ALLOC(column->metric == METRIC_NONE || vec_push(wanted, column->metric));
    return evaluator_create(set, wanted, metrics->counters.items, metrics->counters.count,
                            &metrics->evaluator);
}

void gpu_metrics_run(struct gpu_metrics *metrics, const struct gpu_launches *launches,
                     int64_t duration_ns)
{
    if (!metrics->columns.count)
        return;
    evaluator_run(metrics->evaluator, launches->counts.items ?: &(double){NAN},
                  (double)duration_ns / NS_PER_SECOND);
    VEC_FOREACH (column, &metrics->columns) {
        if (column->metric == METRIC_NONE)
            continue;
        column->last = evaluator_value(metrics->evaluator, column->metric);
        column->has_value |= column->last.state == VALUE_KNOWN;
    }
}

struct error *gpu_metrics_explain(const struct gpu_metrics *metrics)
{
    CLEANUP(buffer_deinit) struct buffer reason = {0};
    VEC_FOREACH (column, &metrics->columns) {
        reason.size = 0;
        if (column->metric == METRIC_NONE)
            buffer_append_string(&reason, "it was not counted. If it is a metric, give its "
                                          "definition with --metrics-file or --define");
        else if (!column->has_value && column->last.state != VALUE_KNOWN)
            value_explain(column->last, &reason);
        if (reason.size)
            terminal_message("no launch has a value of %s: %s.", column->name,
                             buffer_string(&reason));
    }
    return buffer_check(&reason);
}
