#include "report/timetable.h"

#include "base/macros.h"
#include "model/sample.h"

enum {
    FIRST_SHIFT = 10,
    LAST_SHIFT = 62,
};

struct row {
    /* The end of a row that takes another back is before its start. */
    int64_t start_ns, end_ns, subject;
    double numbers[];
};

static size_t stride(const struct timetable *table)
{
    return sizeof(struct row) / sizeof(double) + table->width;
}

static size_t row_count(const struct timetable *table)
{
    return table->cells.count / stride(table);
}

static struct row *row_at(const struct timetable *table, size_t index)
{
    return (struct row *)(table->cells.items + index * stride(table));
}

void timetable_deinit(struct timetable *table)
{
    vec_deinit(&table->cells);
    map_deinit(&table->row_ids);
}

static bool takes_back(const struct row *row)
{
    return row->end_ns < row->start_ns;
}

static bool belong_together(const struct row *a, const struct row *b, unsigned shift)
{
    return a->subject == b->subject && a->start_ns >> shift == b->start_ns >> shift &&
           a->end_ns >> shift == b->end_ns >> shift && takes_back(a) == takes_back(b);
}

/* The row at `index`, which is after the last, either joins an earlier one or becomes the last. */
static struct error *settle(struct timetable *table, size_t index)
{
    const struct row *row = row_at(table, index);
    uint64_t key = hash_u64(key_pair(row->subject, takes_back(row)));
    key = hash_u64(key ^ (row->start_ns >> table->shift)) ^ (row->end_ns >> table->shift);
    uint32_t id = map_get(&table->row_ids, key);
    if (id == MAP_ABSENT || !belong_together(row_at(table, id), row, table->shift)) {
        TRY_ALLOC(map_put(&table->row_ids, key, row_count(table)));
        memmove(row_at(table, row_count(table)), row, stride(table) * sizeof(double));
        table->cells.count += stride(table);
        return NULL;
    }
    struct row *earlier = row_at(table, id);
    if (!takes_back(row)) {
        earlier->start_ns = MIN(earlier->start_ns, row->start_ns);
        earlier->end_ns = MAX(earlier->end_ns, row->end_ns);
    }
    for (size_t i = 0; i < table->width; i++)
        earlier->numbers[i] += row->numbers[i];
    return NULL;
}

static struct error *make_room(struct timetable *table)
{
    while (row_count(table) > table->limit / 4 * 3 && table->shift < LAST_SHIFT) {
        size_t count = row_count(table);
        table->shift = MAX(table->shift + 1, FIRST_SHIFT);
        table->cells.count = 0;
        map_deinit(&table->row_ids);
        for (size_t i = 0; i < count; i++)
            TRY(settle(table, i));
    }
    return NULL;
}

struct error *timetable_add(struct timetable *table, uint32_t subject, int64_t time_ns,
                            int64_t duration_ns, const double *numbers)
{
    if (row_count(table) >= table->limit)
        TRY(make_room(table));
    TRY_ALLOC(vec_reserve(&table->cells, table->cells.count + stride(table)));
    struct row *row = row_at(table, row_count(table));
    *row = (struct row){.start_ns = time_ns, .subject = subject};
    if (time_ns == SAMPLE_NO_TIME || __builtin_add_overflow(time_ns, duration_ns, &row->end_ns))
        row->end_ns = time_ns;
    memcpy(row->numbers, numbers, table->width * sizeof(*numbers));
    return settle(table, row_count(table));
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns)
               ?: COMPARE(b->end_ns, a->end_ns) ?: COMPARE(a->subject, b->subject);
}

static double time_between(int64_t from_ns, int64_t to_ns)
{
    return (double)((__int128)to_ns - from_ns);
}

static void write_times(const struct timetable *table, int64_t origin_ns, struct json_writer *json)
{
    size_t first = 0, count = row_count(table);
    while (first < count && row_at(table, first)->start_ns == SAMPLE_NO_TIME)
        first++;
    int64_t step_ns = INT64_C(1) << table->shift;
    json_put_integer(json, "step", table->shift ? step_ns : 0);
    json_put_integer(json, "phase", origin_ns & (step_ns - 1));
    json_begin_array(json, "delays");
    for (size_t i = first; i < count; i++) {
        int64_t last_ns = i > first ? row_at(table, i - 1)->start_ns : origin_ns;
        json_put_number(json, NULL, time_between(last_ns, row_at(table, i)->start_ns));
    }
    json_end_array(json);
    json_begin_array(json, "durations");
    for (size_t i = first; i < count; i++)
        json_put_number(json, NULL,
                        time_between(row_at(table, i)->start_ns, row_at(table, i)->end_ns));
    json_end_array(json);
}

void timetable_write(struct timetable *table, int64_t origin_ns, const char *key,
                     struct json_writer *json)
{
    size_t count = row_count(table);
    if (count)
        qsort(table->cells.items, count, stride(table) * sizeof(double), compare_rows);
    json_begin_object(json, key);
    write_times(table, origin_ns, json);
    json_begin_array(json, "subjects");
    for (size_t i = 0; i < count; i++)
        json_put_integer(json, NULL, row_at(table, i)->subject);
    json_end_array(json);
    json_begin_array(json, "columns");
    for (size_t column = 0; column < table->width; column++) {
        json_begin_array(json, NULL);
        for (size_t i = 0; i < count; i++)
            json_put_number(json, NULL, row_at(table, i)->numbers[column]);
        json_end_array(json);
    }
    json_end_array(json);
    json_end_object(json);
}
