/* The values of metrics over the intervals of a run, and their statistics. */
#pragma once

#include "metric/counts.h"

/* From this share on, a note does not mention it. */
#define FULLY_COUNTED_SHARE 0.995

/* A number that cannot be had is NaN. */
struct metric_result {
    const struct metric *metric;
    /* That of `overall`. */
    enum value_state state;
    /* The formula over the sums of the intervals in which all of its counters were counted. */
    double overall;
    /* Of the intervals that have a value, each with the same weight. */
    double mean, min, max, stddev;
    /* For each interval. NULL if none has a value. */
    double *series;
    /* The least share of the time, from 0 to 1, for which one of its counters was counting. */
    double counted_share;
    /* Why it cannot be had, or what to know about its numbers. It may be "". */
    char *note;
    /* If it lacks a counter: why the run does, or "" where it does not say. Else NULL. */
    const char *lack;
};

/* Of the whole target, or of one CPU or socket. */
struct metric_part {
    uint32_t number;
    const struct interval *intervals;
    size_t interval_count;
    VEC(struct metric_result) results;
};

typedef VEC(struct metric_part) metric_part_list;

/* Appends a part for each that `counts` has. The arguments must outlive `ret`, which is released on
 * failure too. */
MUST_USE struct error *metric_parts_evaluate(const struct metric_set *set, const metric_ids *ids,
                                             const struct counts *counts, metric_part_list *ret);
void metric_part_list_deinit(metric_part_list *parts);

/* For how long the part was counted, or NaN. */
double metric_part_seconds(const struct metric_part *part);
