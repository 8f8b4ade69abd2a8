#include "cli/table.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "codec/csv.h"
#include "model/sample.h"
#include "query/amount.h"

enum {
    /* A table longer than this is aligned part by part. */
    PAGE_BYTES = 4 << 20
};

struct table_slot {
    struct table_column column;
    size_t width;
    bool has_content;
    /* In the row that is being printed. */
    const char *cell;
};

void table_deinit(struct table *table)
{
    vec_deinit(&table->slots);
    arena_deinit(&table->names);
    buffer_deinit(&table->page);
}

static bool copy_name(struct table *table, const char **name)
{
    return !*name || (*name = arena_copy(&table->names, *name, strlen(*name)));
}

struct error *table_add_columns(struct table *table, const struct table_column *columns,
                                size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct table_slot slot = {columns[i]};
        TRY_ALLOC(copy_name(table, &slot.column.csv) && copy_name(table, &slot.column.heading) &&
                  vec_push(&table->slots, slot));
    }
    return NULL;
}

static void print_row(struct table *table)
{
    const char *separator = "";
    for (int texts = 0; texts <= 1; texts++) {
        VEC_FOREACH (slot, &table->slots) {
            const struct table_column *column = &slot->column;
            if (!column->heading || (column->type == CELL_TEXT) != texts ||
                (column->is_optional && !slot->has_content) || !*slot->cell)
                continue;
            output_printf(table->output, "%s%*s", separator, texts ? 0 : (int)slot->width,
                          slot->cell);
            separator = "  ";
        }
    }
    output_byte(table->output, '\n');
}

/* Each page begins with a row of headings. */
static void print_page(struct table *table)
{
    table->output->pending.failed |= table->page.failed;
    const char *at = table->page.data, *end = at + table->page.size;
    while (!table->page.failed && at < end) {
        VEC_FOREACH (slot, &table->slots) {
            slot->cell = at;
            at += strlen(at) + 1;
        }
        print_row(table);
    }
    table->page.size = 0;
    table->has_header = false;
}

static void add_to_page(struct table *table, struct table_slot *slot, const char *text)
{
    size_t start = table->page.size;
    buffer_append_printable(&table->page, text, strlen(text));
    slot->width = MAX(slot->width, table->page.size - start);
    buffer_append_byte(&table->page, 0);
}

static void write_header(struct table *table)
{
    const char *separator = "";
    VEC_FOREACH (slot, &table->slots) {
        if (!table->is_csv) {
            add_to_page(table, slot, slot->column.heading ?: "");
        } else if (slot->column.csv) {
            output_string(table->output, separator);
            csv_put_text(table->output, slot->column.csv);
            separator = ",";
        }
    }
    output_string(table->output, table->is_csv ? "\n" : "");
    table->has_header = true;
}

/* NULL for a column that CSV leaves out. */
static struct table_slot *begin_cell(struct table *table)
{
    if (!table->has_header)
        write_header(table);
    struct table_slot *slot = &table->slots.items[table->next_column];
    if (!table->is_csv)
        return slot;
    if (!slot->column.csv)
        return NULL;
    if (table->has_cell)
        output_byte(table->output, ',');
    table->has_cell = true;
    return slot;
}

static void end_cell(struct table *table)
{
    if (++table->next_column < table->slots.count)
        return;
    table->next_column = table->has_cell = 0;
    table->row_count++;
    if (table->is_csv)
        output_byte(table->output, '\n');
    else if (table->page.size >= PAGE_BYTES)
        print_page(table);
}

static struct amount_text spell(const struct table *table, enum cell_type type, double number)
{
    struct amount_text result = {"-"};
    if (isnan(number))
        return result;
    switch (type) {
    case CELL_NANOSECONDS:
        return amount_readable(number, UNIT_NANOSECONDS);
    case CELL_BYTES:
        return amount_readable(number, UNIT_BYTES);
    case CELL_ID:
        return amount_exact(number);
    case CELL_MOMENT:
        snprintf(result.text, sizeof(result.text), "%.6f s",
                 (number - (double)table->origin_ns) / NS_PER_SECOND);
        return result;
    case CELL_PERCENT:
        snprintf(result.text, sizeof(result.text), "%.1f%%", number);
        return result;
    case CELL_BYTES_PER_SECOND:
        /* Data sheets give bandwidth in powers of ten. */
        snprintf(result.text, sizeof(result.text), "%.2f %s", number / (number < 1e9 ? 1e6 : 1e9),
                 number < 1e9 ? "MB/s" : "GB/s");
        return result;
    default:
        return amount_readable(number, UNIT_COUNT);
    }
}

void table_put_text(struct table *table, const char *text)
{
    struct table_slot *slot = begin_cell(table);
    if (slot && table->is_csv) {
        csv_put_text(table->output, text);
    } else if (slot) {
        slot->has_content |= *text != '\0';
        add_to_page(table, slot, text);
    }
    end_cell(table);
}

void table_put_number(struct table *table, double number)
{
    struct table_slot *slot = begin_cell(table);
    number = isfinite(number) ? number : NAN;
    if (slot && !table->is_csv) {
        slot->has_content |= fabs(number) > 0;
        bool is_blank = slot->column.is_optional && number == 0;
        add_to_page(table, slot, spell(table, slot->column.type, is_blank ? NAN : number).text);
    } else if (slot && !isnan(number)) {
        output_number(table->output, number);
    }
    end_cell(table);
}

void table_put_integer(struct table *table, int64_t number)
{
    if (!table->is_csv) {
        table_put_number(table, (double)number);
        return;
    }
    if (begin_cell(table))
        output_integer(table->output, number);
    end_cell(table);
}

void table_finish(struct table *table)
{
    if (table->is_csv && !table->has_header)
        write_header(table);
    if (table->page.size || table->page.failed)
        print_page(table);
}
