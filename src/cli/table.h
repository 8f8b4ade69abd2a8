/* A table that is written either as CSV or as aligned text for people. Its columns are declared
 * first, and then each row gives a cell for every column, in order.
 *
 * In text, numbers are rounded and get their unit, texts come after the numbers, and an optional
 * column without any content is left out. Failures are the output's, and show when it is finished.
 */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "codec/output.h"

enum cell_type {
    CELL_TEXT,
    /* A number that stands for something, such as a pid. */
    CELL_ID,
    CELL_COUNT,
    CELL_NANOSECONDS,
    /* Nanoseconds on the recording's clock. Text gives the time since the table's `origin_ns`. */
    CELL_MOMENT,
    CELL_PERCENT,
    CELL_BYTES,
    CELL_BYTES_PER_SECOND,
};

struct table_column {
    /* What it is called in CSV and in text. NULL leaves it out there. */
    const char *csv, *heading;
    enum cell_type type;
    /* Text shows it only if it has a cell that is not 0 or missing. */
    bool is_optional;
};

/* Set the first three, and zero the rest. */
struct table {
    struct output *output;
    bool is_csv;
    int64_t origin_ns;
    uint64_t row_count;

    /* Private. */
    VEC(struct table_slot) slots;
    struct arena names;
    size_t next_column;
    bool has_header, has_cell;
    /* Text that waits for its widths: each cell with a NUL after it. */
    struct buffer page;
};

void table_deinit(struct table *table);

/* The names are copied. */
MUST_USE struct error *table_add_columns(struct table *table, const struct table_column *columns,
                                         size_t count);

void table_put_text(struct table *table, const char *text);
void table_put_integer(struct table *table, int64_t number);
/* NaN is a missing number, in a column of any type. */
void table_put_number(struct table *table, double number);

/* Writes what is left. The CSV of a table without rows is its header. */
void table_finish(struct table *table);
