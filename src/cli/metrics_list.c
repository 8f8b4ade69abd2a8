#include "cli/metrics_list.h"

#include "base/macros.h"
#include "cli/metrics_text.h"
#include "codec/csv.h"

/* The first that is tried, or "". */
static const char *formula_of(const struct metric_set *set, const struct metric *metric)
{
    while (!*metric->text && metric->fallback != METRIC_NONE)
        metric = &set->metrics.items[metric->fallback];
    return metric->text;
}

struct error *metrics_list_text(const struct metric_choice *choice, struct output *out)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    VEC_FOREACH (id, &choice->ids) {
        const struct metric *metric = &choice->set.metrics.items[*id];
        line.size = 0;
        buffer_append_string(&line, metric->name);
        if (*metric->unit)
            buffer_printf(&line, " (%s)", metric->unit);
        const char *lead = " in ";
        size_t size;
        for (const char *at = metric->groups; (at = metric_next_group(at, &size)); at += size) {
            buffer_printf(&line, "%s%.*s", lead, (int)size, at);
            lead = ", ";
        }
        const char *formula = formula_of(&choice->set, metric);
        if (!*formula)
            buffer_append_string(&line, "; no formula for this CPU");
        write_paragraph(out, buffer_string(&line), 0);
        if (*metric->description || *formula)
            write_paragraph(out, *metric->description ? metric->description : formula, 4);
    }
    return buffer_check(&line);
}

struct error *metrics_list_csv(const struct metric_choice *choice, struct output *out)
{
    output_string(out, "metric,unit,groups,description,formula\n");
    VEC_FOREACH (id, &choice->ids) {
        const struct metric *metric = &choice->set.metrics.items[*id];
        const char *fields[] = {metric->name, metric->unit, metric->groups, metric->description,
                                formula_of(&choice->set, metric)};
        for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
            csv_put_text(out, fields[i]);
            output_byte(out, i + 1 < ARRAY_SIZE(fields) ? ',' : '\n');
        }
    }
    return NULL;
}

struct error *metrics_list_json(const struct metric_choice *choice, struct output *out)
{
    struct json_writer json = {out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "metrics");
    VEC_FOREACH (id, &choice->ids) {
        const struct metric *metric = &choice->set.metrics.items[*id];
        json_begin_object(&json, NULL);
        metric_put_definition(metric, &json);
        json_put_string(&json, "formula", formula_of(&choice->set, metric));
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    output_byte(out, '\n');
    return NULL;
}
