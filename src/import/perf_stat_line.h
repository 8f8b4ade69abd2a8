/* One count in the output of `perf stat -x` or `perf stat -j`. */
#pragma once

#include "import/span.h"

enum stat_state {
    STAT_COUNTED,
    STAT_NOT_COUNTED,
    STAT_NOT_SUPPORTED,
};

/* A number that the line does not have is NaN. */
struct stat_line {
    /* Since the start, with -I. */
    double seconds;
    /* A total after the intervals: --summary. */
    bool is_summary;
    /* Such as "CPU3", "S0-D0-C2" or a thread. It may be empty, as may the cgroup and the unit. */
    struct span place, cgroup, event, unit;
    /* In JSON, the place is a CPU's bare number. */
    bool place_is_cpu;
    enum stat_state state;
    /* perf has scaled it already. */
    double value;
    double running_ns, running_percent;
    /* What perf gives beside task-clock, if it has the digits to tell the run's length within 1%.
     */
    double cpus_utilized;
};

/* The separators of CSV, in the order in which they are tried: a comma may be a decimal mark. */
#define STAT_SEPARATORS ";\t|,"

/* False for a line that is no count. */
bool stat_line_from_csv(struct span line, char separator, struct stat_line *ret);

/* perf's JSON is often malformed: it has decimal commas in some locales, `nan`, and objects without
 * an end. So its members are picked from the text. */
bool stat_line_from_json(struct span object, struct stat_line *ret);
