#include "cli/summary.h"

#include <math.h>
#include <sys/ioctl.h>

#include "base/macros.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "query/amount.h"
#include "query/event_ratio.h"
#include "query/quality.h"

#define BOLD "\033[1m"
#define RED "\033[31m"
#define YELLOW "\033[33m"
#define PLAIN "\033[m"
#define ELLIPSIS "..."

enum {
    SHARE_WIDTH = 6,
    LEAST_NAME_WIDTH = 24,
    /* Such as "1,234,567" and "1023 KiB". */
    LEAST_AMOUNT_WIDTH = 8,
    MAX_PAIRED_VALUES = 3,
};

struct ordering {
    const struct query *query;
    enum function_order order;
};

static int compare_functions(const void *left, const void *right, void *context)
{
    const struct function_cost *a = left, *b = right;
    const struct ordering *ordering = context;
    int by_self = COMPARE(fabs(b->self), fabs(a->self));
    int by_total = COMPARE(fabs(b->total), fabs(a->total));
    if (ordering->order != ORDER_NAME && (by_self || by_total))
        return (ordering->order == ORDER_SELF && by_self) || !by_total ? by_self : by_total;
    const struct frame_names *names = &ordering->query->names;
    int by_name = strcmp(frame_name_text(names, a->name), frame_name_text(names, b->name));
    return by_name ? by_name : COMPARE(a->lead, b->lead);
}

void sort_functions(const struct query *query, enum function_order order, function_table *table)
{
    if (table->count)
        qsort_r(table->items, table->count, sizeof(*table->items), compare_functions,
                &(struct ordering){query, order});
}

const char *lead_name(const struct query *query, uint32_t lead)
{
    uint32_t frame = profile_stack(&query->profile, lead).frame;
    return lead ? frame_name_text(&query->names, frame_name_id(&query->names, frame)) : NULL;
}

/* SIZE_MAX if `out` is no terminal. */
static size_t terminal_width(FILE *out)
{
    struct winsize size;
    if (ioctl(fileno(out), TIOCGWINSZ, &size))
        return SIZE_MAX;
    return size.ws_col ? size.ws_col : 80;
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Leaves out the middle: a C++ name has its namespace at one end and its function at the other. */
static void print_shortened(struct buffer *name, size_t width, FILE *out)
{
    const char *text = buffer_string(name);
    if (strlen(text) <= width) {
        fputs(text, out);
        return;
    }
    size_t head = (width - strlen(ELLIPSIS)) / 2;
    size_t tail = name->size - (width - strlen(ELLIPSIS) - head);
    while (continues_character(text[head]))
        head--;
    while (continues_character(text[tail]))
        tail++;
    fprintf(out, "%.*s" ELLIPSIS "%s", (int)head, text, text + tail);
}

static void spell_function(const struct query *query, const struct function_cost *cost,
                           struct buffer *ret)
{
    const char *thread = lead_name(query, cost->lead);
    size_t size = intern_size(&query->names.texts, cost->name);
    ret->size = 0;
    if (thread) {
        buffer_append_printable(ret, thread, strlen(thread));
        buffer_append_string(ret, ": ");
    }
    buffer_append_printable(ret, frame_name_text(&query->names, cost->name), size);
    buffer_append_string(ret, size ? "" : UNNAMED_FUNCTION);
}

static void print_share(double part, double whole, bool colour, FILE *out)
{
    double percent = part == 0 ? 0 : 100 * part / whole;
    const char *tint = !colour || percent < 2 ? NULL : percent < 10 ? YELLOW : RED;
    if (isfinite(percent))
        fprintf(out, "%s%*.1f%%%s", tint ? tint : "", SHARE_WIDTH - 1, percent, tint ? PLAIN : "");
    else
        fprintf(out, "%*s", SHARE_WIDTH, "-");
}

struct error *print_functions(const struct query *query, const function_table *table, size_t limit,
                              const char *heading, FILE *out)
{
    const char *unit = query_value_unit(query, query->value);
    double whole = aggregate_total(&query->aggregate, query->value);
    size_t count = MIN(limit, table->count);
    int width = (int)strlen("total");
    for (size_t i = 0; i < count; i++) {
        int self = (int)strlen(amount_readable(table->items[i].self, unit).text);
        int total = (int)strlen(amount_readable(table->items[i].total, unit).text);
        width = MAX(width, MAX(self, total));
    }
    size_t used = 2 * (SHARE_WIDTH + 2 + (size_t)width + 2);
    size_t name_width = MAX(terminal_width(out), used + LEAST_NAME_WIDTH) - used;
    bool colour = terminal_has_colour(out);

    fprintf(out, "%s%*s  %*s  %*s  %*s  %s%s\n", colour ? BOLD : "", SHARE_WIDTH, "self%", width,
            "self", SHARE_WIDTH, "total%", width, "total", heading, colour ? PLAIN : "");
    CLEANUP(buffer_deinit) struct buffer name = {0};
    for (const struct function_cost *cost = table->items; count--; cost++) {
        print_share(cost->self, whole, colour, out);
        fprintf(out, "  %*s  ", width, amount_readable(cost->self, unit).text);
        print_share(cost->total, whole, false, out);
        fprintf(out, "  %*s  ", width, amount_readable(cost->total, unit).text);
        spell_function(query, cost, &name);
        print_shortened(&name, name_width, out);
        fputc('\n', out);
    }
    return buffer_check(&name);
}

static int column_width(const struct query *query, const struct value_column *column,
                        const function_table *rows, size_t count)
{
    const char *unit = query_value_unit(query, column->type);
    size_t width = LEAST_AMOUNT_WIDTH;
    for (size_t i = 0; i < count; i++) {
        struct function_cost cell = side_by_side_cell(column, &rows->items[i]);
        width = MAX(width, strlen(amount_readable(cell.self, unit).text));
        width = MAX(width, strlen(amount_readable(cell.total, unit).text));
    }
    return (int)width;
}

static void print_amount(double amount, const char *unit, int width, FILE *out)
{
    fprintf(out, "%*s  ", width, amount == 0 ? "-" : amount_readable(amount, unit).text);
}

static void print_ratio(double ratio, FILE *out)
{
    if (isnan(ratio))
        fprintf(out, "%*s  ", LEAST_AMOUNT_WIDTH, "-");
    else
        fprintf(out, ratio >= 0.1 && ratio < 1e5 ? "%*.2f  " : "%*.3g  ", LEAST_AMOUNT_WIDTH,
                ratio);
}

struct error *print_side_by_side(const struct query *query, const struct side_by_side *table,
                                 const function_table *rows, size_t limit,
                                 enum function_order order, const char *heading, FILE *out)
{
    size_t count = MIN(limit, rows->count), used = 0;
    bool paired = table->columns.count <= MAX_PAIRED_VALUES;
    bool has_self = paired || order != ORDER_TOTAL, has_total = paired || order == ORDER_TOTAL;
    bool colour = terminal_has_colour(out);
    CLEANUP(vec_deinit) VEC(int) widths = {0};
    CLEANUP(buffer_deinit) struct buffer name = {0};
    fputs(colour ? BOLD : "", out);
    VEC_FOREACH (column, &table->columns) {
        const char *value = query_value_name(query, column->type);
        name.size = 0;
        buffer_append_printable(&name, value, strlen(value));
        int width = MAX(column_width(query, column, rows, count),
                        paired ? ((int)name.size - 1) / 2 : (int)name.size);
        TRY_ALLOC(vec_push(&widths, width));
        used += (size_t)(width + 2) << paired;
        fprintf(out, "%s%*s", widths.count > 1 ? "  " : "", paired ? 2 * width + 2 : width,
                buffer_string(&name));
    }
    struct event_ratio ratio = event_ratio_choose(query, table);
    if (ratio.name) {
        TRY_ALLOC(vec_push(&widths, LEAST_AMOUNT_WIDTH));
        used += (LEAST_AMOUNT_WIDTH + 2) << paired;
        fprintf(out, "%*s", (LEAST_AMOUNT_WIDTH + 2) << paired, ratio.name);
    }
    fputc('\n', out);
    VEC_FOREACH (width, &widths) {
        fprintf(out, "%*s", has_self ? *width + 2 : 0, has_self ? "self  " : "");
        fprintf(out, "%*s", has_total ? *width + 2 : 0, has_total ? "total  " : "");
    }
    fprintf(out, "%s%s\n", heading, colour ? PLAIN : "");

    size_t name_width = MAX(terminal_width(out), used + LEAST_NAME_WIDTH) - used;
    for (const struct function_cost *row = rows->items; count--; row++) {
        for (size_t i = 0; i < MIN(widths.count, table->columns.count); i++) {
            const struct value_column *column = &table->columns.items[i];
            struct function_cost cell = side_by_side_cell(column, row);
            if (has_self)
                print_amount(cell.self, query_value_unit(query, column->type), widths.items[i],
                             out);
            if (has_total)
                print_amount(cell.total, query_value_unit(query, column->type), widths.items[i],
                             out);
        }
        if (ratio.name && has_self)
            print_ratio(event_ratio_cell(&ratio, row).self, out);
        if (ratio.name && has_total)
            print_ratio(event_ratio_cell(&ratio, row).total, out);
        spell_function(query, row, &name);
        print_shortened(&name, name_width, out);
        fputc('\n', out);
    }
    return buffer_check(&name);
}

struct error *print_hottest(const struct query *query, size_t limit, FILE *out)
{
    CLEANUP(vec_deinit) function_table table = {0};
    TRY(functions_sum(query, query->value, &table));
    sort_functions(query, ORDER_SELF, &table);
    size_t hot = 0;
    while (hot < MIN(limit, table.count) && table.items[hot].self != 0)
        hot++;
    return hot ? print_functions(query, &table, hot, "function", out) : NULL;
}

struct error *print_quality(const struct run_info *run, FILE *out)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    quality_describe(run, &line);
    if (line.size)
        fprintf(out, "%s\n", buffer_string(&line));
    return buffer_check(&line);
}
