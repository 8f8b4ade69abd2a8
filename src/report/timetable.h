/* Things that happen at a time, in bounded memory. A row is a subject, a stretch of time and some
 * numbers. When there are too many, time is cut into steps, and rows of one subject that begin in
 * the same step and end in the same step become one row with the sums of their numbers. The step
 * doubles as often as it must. So totals stay exact, and a row without such a neighbour keeps its
 * true times. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "codec/json_writer.h"

struct timetable {
    /* Numbers in a row, and rows. There are more rows only if there are more subjects. */
    size_t width, limit;

    /* Private. A step is 2^shift nanoseconds. */
    unsigned shift;
    VEC(double) cells;
    struct map row_ids;
};

void timetable_deinit(struct timetable *table);

/* `time_ns` and `duration_ns` are as those of a sample. */
MUST_USE struct error *timetable_add(struct timetable *table, uint32_t subject, int64_t time_ns,
                                     int64_t duration_ns, const double *numbers);

/* Writes a PackedRows of viewer/data.ts, with times from `origin_ns`. Nothing may be added after.
 */
void timetable_write(struct timetable *table, int64_t origin_ns, const char *key,
                     struct json_writer *json);
