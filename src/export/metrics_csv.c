/* A table that is split has the CPU or the socket as its first column. */
#include <math.h>

#include "base/macros.h"
#include "codec/csv.h"
#include "export/metrics.h"

static void begin_header(const struct metric_view *view, struct output *out)
{
    if (view->counts.split)
        output_printf(out, "%s,", view->counts.split);
}

static void begin_row(const struct metric_view *view, const struct metric_part *part,
                      struct output *out)
{
    if (view->counts.split)
        output_printf(out, "%u,", part->number);
}

static void add_number(struct output *out, double number)
{
    output_byte(out, ',');
    if (!isnan(number))
        output_number(out, number);
}

static void add_text(struct output *out, const char *text)
{
    output_byte(out, ',');
    csv_put_text(out, text);
}

void metrics_write_csv(const struct metric_view *view, struct output *out)
{
    begin_header(view, out);
    output_string(out, "metric,mean,min,max,stddev,overall,unit,note\n");
    VEC_FOREACH (part, &view->parts) {
        VEC_FOREACH (result, &part->results) {
            begin_row(view, part, out);
            csv_put_text(out, result->metric->name);
            const double numbers[] = {result->mean, result->min, result->max, result->stddev,
                                      result->overall};
            for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
                add_number(out, numbers[i]);
            add_text(out, result->metric->unit);
            add_text(out, result->note);
            output_byte(out, '\n');
        }
    }
}

void metrics_write_series_csv(const struct metric_view *view, struct output *out)
{
    begin_header(view, out);
    output_string(out, "time");
    VEC_FOREACH (result, &view->parts.items[0].results)
        add_text(out, result->metric->name);
    output_byte(out, '\n');
    VEC_FOREACH (part, &view->parts) {
        for (size_t i = 0; i < part->interval_count; i++) {
            begin_row(view, part, out);
            if (!isnan(interval_seconds(&part->intervals[i])))
                output_number(out, metric_view_time(view, part->intervals[i].end_ns));
            VEC_FOREACH (result, &part->results)
                add_number(out, result->series ? result->series[i] : NAN);
            output_byte(out, '\n');
        }
    }
}
