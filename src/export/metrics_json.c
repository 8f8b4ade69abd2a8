/* The metrics as JSON, and the page that draws it. */
#include <math.h>

#include "codec/page.h"
#include "export/metrics.h"
#include "metrics_assets.h"

void metric_put_definition(const struct metric *metric, struct json_writer *json)
{
    json_put_string(json, "name", metric->name);
    json_put_string(json, "unit", metric->unit);
    json_put_string(json, "description", metric->description);
    json_begin_array(json, "groups");
    size_t size;
    for (const char *at = metric->groups; (at = metric_next_group(at, &size)); at += size)
        json_put_text(json, NULL, at, size);
    json_end_array(json);
}

static void put_result(const struct metric_result *result, size_t series_length,
                       struct json_writer *json)
{
    json_begin_object(json, NULL);
    metric_put_definition(result->metric, json);
    json_put_string(json, "state",
                    result->state == VALUE_KNOWN       ? "available"
                    : result->state == VALUE_UNDEFINED ? "undefined"
                                                       : "unavailable");
    json_put_number(json, "mean", result->mean);
    json_put_number(json, "min", result->min);
    json_put_number(json, "max", result->max);
    json_put_number(json, "stddev", result->stddev);
    json_put_number(json, "overall", result->overall);
    json_put_number(json, "counted_share", result->counted_share);
    json_put_string(json, "note", result->note);
    if (series_length && result->series) {
        json_begin_array(json, "series");
        for (size_t i = 0; i < series_length; i++)
            json_put_number(json, NULL, result->series[i]);
        json_end_array(json);
    }
    json_end_object(json);
}

void metric_put_part(const struct metric_view *view, const struct metric_part *part,
                     bool with_series, struct json_writer *json)
{
    json_put_number(json, "seconds", metric_part_seconds(part));
    json_put_integer(json, "interval_count", (int64_t)part->interval_count);
    if (with_series) {
        json_begin_array(json, "intervals");
        for (size_t i = 0; i < part->interval_count; i++) {
            const struct interval *interval = &part->intervals[i];
            bool is_timed = !isnan(interval_seconds(interval));
            json_begin_array(json, NULL);
            json_put_number(json, NULL,
                            is_timed ? metric_view_time(view, interval->start_ns) : NAN);
            json_put_number(json, NULL, is_timed ? metric_view_time(view, interval->end_ns) : NAN);
            json_end_array(json);
        }
        json_end_array(json);
    }
    json_begin_array(json, "metrics");
    VEC_FOREACH (result, &part->results)
        put_result(result, with_series ? part->interval_count : 0, json);
    json_end_array(json);
}

static void put_view(const struct metric_view *view, bool with_series, struct json_writer *json)
{
    json_put_string(json, "title", view->title);
    json_begin_object(json, "facts");
    VEC_FOREACH (fact, &view->run->facts)
        json_put_string(json, fact->key, fact->value);
    json_end_object(json);
    json_begin_array(json, "warnings");
    VEC_FOREACH (warning, &view->run->warnings)
        json_put_string(json, NULL, *warning);
    json_end_array(json);
    if (!view->counts.split) {
        metric_put_part(view, &view->parts.items[0], with_series, json);
        return;
    }
    json_put_string(json, "per", view->counts.split);
    json_begin_array(json, "parts");
    VEC_FOREACH (part, &view->parts) {
        json_begin_object(json, NULL);
        json_put_integer(json, "number", part->number);
        metric_put_part(view, part, with_series, json);
        json_end_object(json);
    }
    json_end_array(json);
}

void metrics_write_json(const struct metric_view *view, bool with_series, struct output *out)
{
    struct json_writer json = {out};
    json_begin_object(&json, NULL);
    put_view(view, with_series, &json);
    json_end_object(&json);
    output_byte(out, '\n');
}

struct error *metrics_write_page(const struct metric_view *view, struct output *out)
{
    static const struct page_viewer viewer = {metrics_js, METRICS_JS_HASH, metrics_css,
                                              METRICS_CSS_HASH, "the charts"};
    CLEANUP(output_deinit) struct output data = {0}, summary = {0};
    metrics_write_json(view, true, &data);
    metrics_write_csv(view, &summary);
    const char *text = buffer_string(&summary.pending);
    TRY(buffer_check(&summary.pending));
    return page_write(&viewer, view->title, &data.pending, text, out);
}
