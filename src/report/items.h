/* A sink that gathers what a report's timeline shows beside samples, in bounded memory. */
#pragma once

#include "query/gpu_stats.h"
#include "report/timetable.h"
#include "report/writer.h"

struct item_table {
    struct timetable rows;
    struct intern_table subjects;
};

/* It must not move once initialised. */
struct report_items {
    struct sample_sink sink;
    /* Of every call and command. Finish it before the report is written. */
    struct gpu_stats gpu;

    /* Private. */
    const struct profile *profile;
    struct item_table ranges, calls, commands, gpu_counts, resident;
};

/* `profile` is the one that will be read into. */
void report_items_init(struct report_items *items, const struct profile *profile);
void report_items_deinit(struct report_items *items);

/* Writes the members "ranges", "calls", "commands", "gpu_counts" and "resident". */
void report_items_write(struct report_items *items, struct report_writer *writer);
