#include "cli/metrics_text.h"

#include <math.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "query/amount.h"

enum {
    LINE_WIDTH = 100,
    NUMBER_WIDTH = 11,
    /* More metrics than this that cannot be had are gathered by reason below the table. */
    MAX_MISSING_ROWS = 10,
    MAX_SUMMARY_ROWS = 12,
};

/* Returns the number of characters. */
static int write_printable(struct output *out, const char *text, size_t size)
{
    size_t start = out->pending.size;
    buffer_append_printable(&out->pending, text, size);
    int width = 0;
    for (size_t at = start; at < out->pending.size; at++)
        width += (out->pending.data[at] & 0xc0) != 0x80;
    return width;
}

static void write_padded(struct output *out, const char *text, int width)
{
    int written = write_printable(out, text, strlen(text));
    output_printf(out, "%*s", MAX(width - written, 0), "");
}

void write_paragraph(struct output *out, const char *text, int indent)
{
    int column = indent;
    output_printf(out, "%*s", indent, "");
    for (bool is_first = true; *(text += strspn(text, " ")); is_first = false) {
        size_t size = strcspn(text, " ");
        if (!is_first && column + 1 + size > LINE_WIDTH) {
            output_printf(out, "\n%*s", indent, "");
            column = indent;
        } else if (!is_first) {
            output_byte(out, ' ');
            column++;
        }
        column += write_printable(out, text, size);
        text += size;
    }
    output_byte(out, '\n');
}

/* Four digits, or all of a whole part that has more. */
static struct amount_text spell(double number)
{
    struct amount_text result = {"-"};
    if (fabs(number) >= 999.95 && fabs(number) < 1e15)
        return amount_readable(rint(number), UNIT_COUNT);
    if (!isnan(number))
        snprintf(result.text, sizeof(result.text), "%.4g", number);
    return result;
}

static void write_number(struct output *out, double number, int width)
{
    output_printf(out, " %*s", width, spell(number).text);
}

struct layout {
    bool shows_missing, shows_spread;
    int name_width, number_width, unit_width;
};

static bool has_row(const struct layout *layout, const struct metric_result *result)
{
    return layout->shows_missing || result->state != VALUE_MISSING;
}

static struct layout lay_out(const struct metric_part *part)
{
    size_t missing = 0;
    VEC_FOREACH (result, &part->results)
        missing += result->state == VALUE_MISSING;
    struct layout layout = {missing <= MAX_MISSING_ROWS, part->interval_count > 1, strlen("metric"),
                            NUMBER_WIDTH};
    VEC_FOREACH (result, &part->results) {
        if (!has_row(&layout, result))
            continue;
        layout.name_width = MAX(layout.name_width, (int)strnlen(result->metric->name, LINE_WIDTH));
        layout.unit_width = MAX(layout.unit_width, (int)strnlen(result->metric->unit, LINE_WIDTH));
        layout.number_width = MAX(layout.number_width, (int)strlen(spell(result->overall).text));
    }
    return layout;
}

static void write_row(const struct layout *layout, const struct metric_result *result,
                      struct output *out)
{
    write_padded(out, result->metric->name, layout->name_width);
    if (result->state == VALUE_UNDEFINED)
        output_printf(out, " %*s", layout->number_width, "undefined");
    else
        write_number(out, result->overall, layout->number_width);
    const double spread[] = {result->mean, result->min, result->max};
    for (size_t i = 0; layout->shows_spread && i < ARRAY_SIZE(spread); i++)
        write_number(out, spread[i], layout->number_width);
    if (*result->metric->unit || *result->note) {
        output_string(out, "  ");
        write_padded(out, result->metric->unit, *result->note ? layout->unit_width + 2 : 0);
        write_padded(out, result->note, 0);
    }
    output_byte(out, '\n');
}

static const char *reason_of(const struct metric_result *result)
{
    return !result->lack ? result->note : *result->lack ? result->lack : "counters are missing";
}

static struct error *write_missing(const struct metric_part *part, struct output *out)
{
    CLEANUP(intern_table_deinit) struct intern_table reasons = {0};
    VEC_FOREACH (result, &part->results) {
        uint32_t id;
        if (result->state == VALUE_MISSING)
            TRY(intern(&reasons, reason_of(result), strlen(reason_of(result)), &id));
    }
    output_string(out, "\nNot available (--csv names the counter that each one lacks):\n");
    for (uint32_t id = 0; id < intern_count(&reasons); id++) {
        CLEANUP(buffer_deinit) struct buffer names = {0};
        VEC_FOREACH (result, &part->results) {
            if (result->state == VALUE_MISSING &&
                !strcmp(reason_of(result), intern_get(&reasons, id)))
                buffer_printf(&names, "%s%s", names.size ? ", " : "", result->metric->name);
        }
        TRY(buffer_check(&names));
        write_paragraph(out, intern_get(&reasons, id), 2);
        write_paragraph(out, buffer_string(&names), 4);
    }
    return NULL;
}

static void write_heading(const struct metric_view *view, const struct metric_part *part,
                          struct output *out)
{
    if (part != view->parts.items)
        output_byte(out, '\n');
    write_padded(out, view->title, 0);
    if (view->counts.split)
        output_printf(out, ", %s %u", view->counts.split, part->number);
    double seconds = metric_part_seconds(part);
    if (!isnan(seconds))
        output_printf(out, ": %s", amount_readable(seconds * NS_PER_SECOND, UNIT_NANOSECONDS).text);
    if (part->interval_count > 1)
        output_printf(out, " in %zu intervals", part->interval_count);
    output_string(out, "\n\n");
}

struct error *metrics_write_text(const struct metric_view *view, struct output *out)
{
    static const char *const headings[] = {"overall", "mean", "min", "max"};
    VEC_FOREACH (part, &view->parts) {
        struct layout layout = lay_out(part);
        write_heading(view, part, out);
        write_padded(out, "metric", layout.name_width);
        for (size_t i = 0; i < (layout.shows_spread ? ARRAY_SIZE(headings) : 1); i++)
            output_printf(out, " %*s", layout.number_width, headings[i]);
        output_byte(out, '\n');
        VEC_FOREACH (result, &part->results) {
            if (has_row(&layout, result))
                write_row(&layout, result, out);
        }
        if (!layout.shows_missing && part == &view->parts.items[view->parts.count - 1])
            TRY(write_missing(part, out));
    }
    return NULL;
}

static int column_width(const struct metric_result *result)
{
    int numbers = (int)MAX(strlen(spell(result->min).text), strlen(spell(result->max).text));
    return MAX(MAX((int)strnlen(result->metric->name, LINE_WIDTH), NUMBER_WIDTH), numbers);
}

struct error *metrics_write_series_text(const struct metric_view *view, struct output *out)
{
    VEC_FOREACH (part, &view->parts) {
        bool is_complete = true;
        write_heading(view, part, out);
        output_printf(out, "%*s", NUMBER_WIDTH, "time");
        VEC_FOREACH (result, &part->results) {
            is_complete &= result->state != VALUE_MISSING;
            if (result->state == VALUE_MISSING)
                continue;
            int padding = column_width(result) - (int)strlen(result->metric->name);
            output_printf(out, "  %*s", MAX(padding, 0), "");
            write_padded(out, result->metric->name, 0);
        }
        for (size_t i = 0; i < part->interval_count; i++) {
            output_printf(out, "\n%*.3f", NUMBER_WIDTH,
                          metric_view_time(view, part->intervals[i].end_ns));
            VEC_FOREACH (result, &part->results) {
                if (result->state != VALUE_MISSING)
                    write_number(out, result->series ? result->series[i] : NAN,
                                 column_width(result) + 1);
            }
        }
        output_byte(out, '\n');
        if (!is_complete && part == &view->parts.items[view->parts.count - 1])
            TRY(write_missing(part, out));
    }
    return NULL;
}

struct error *print_metric_summary(const struct query *query, const struct metric_choice *choice,
                                   const char *path, FILE *out)
{
    CLEANUP(metric_view_deinit) struct metric_view view = {0};
    TRY(metric_view_init(&view, query, NULL));
    if (!choice->ids.count || !view.counts.intervals.count)
        return NULL;
    TRY(metric_view_evaluate(&view, &choice->set, &choice->ids));
    const struct metric_part *part = &view.parts.items[0];
    struct layout layout = lay_out(part);
    layout.shows_spread = false;
    CLEANUP(output_deinit) struct output text = {0};
    size_t rows = 0;
    VEC_FOREACH (result, &part->results) {
        bool is_wanted = choice->is_default ? result->state == VALUE_KNOWN &&
                                                  metric_in_group(result->metric, "summary")
                                            : has_row(&layout, result);
        /* Remarks on single intervals would only distract here. */
        struct metric_result brief = *result;
        if (choice->is_default && result->counted_share >= FULLY_COUNTED_SHARE)
            brief.note = "";
        if (is_wanted && rows++ < MAX_SUMMARY_ROWS)
            write_row(&layout, &brief, &text);
    }
    output_string(&text, "More with: stackheat metrics ");
    write_padded(&text, path, 0);
    fprintf(out, "\n%s\n", buffer_string(&text.pending));
    return buffer_check(&text.pending);
}
