/* What is known of a run beside its samples: what ran, when, and how far to trust the data. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vec.h"

/* The keys of the facts that `record` stores. */
#define FACT_ENGINE "engine"
#define FACT_COMMAND "command"
#define FACT_HOST "host"
#define FACT_KERNEL "kernel"
#define FACT_VERSION "stackheat"
#define FACT_REQUESTED_HZ "requested_hz"
#define FACT_EXIT_STATUS "exit_status"
/* With --wall: "switches" or "sums" (docs/wall-time.md). */
#define FACT_THREAD_STATES "thread_states"

/* Sums, so that those of blocks and of inputs add up. Recordings store these numbers: add at the
 * end. */
enum quality_counter {
    QUALITY_SAMPLES,
    /* Samples whose stack reaches its root. */
    QUALITY_COMPLETE_SAMPLES,
    /* Frames of all samples, and those among them without a name. */
    QUALITY_FRAMES,
    QUALITY_UNNAMED_FRAMES,
    /* Samples that were taken but found no room on their way to the recording. */
    QUALITY_LOST_SAMPLES,
    /* CPU time that samples stand for, and CPU time that none covers. The rate that was had is
     * QUALITY_SAMPLES over the former. */
    QUALITY_SAMPLED_CPU_NS,
    QUALITY_UNSAMPLED_CPU_NS,
    /* Samples of which nothing tells whether they reach their root, as with frame pointers. */
    QUALITY_UNJUDGED_SAMPLES,
    QUALITY_COUNTER_COUNT,
};

struct fact {
    char *key, *value;
};

typedef VEC(struct fact) fact_list;

/* A zeroed one is empty. */
struct run_info {
    fact_list facts;
    /* What an importer keeps for the exporter of its format. No view shows it. */
    fact_list attachments;
    /* Each is one line: what is missing from the data and how to get it. */
    VEC(char *) warnings;
    uint64_t quality[QUALITY_COUNTER_COUNT];
    /* The time covered, on the samples' clock, if `has_time`. */
    bool has_time;
    int64_t start_ns, end_ns;
    /* Added to a sample's time it gives nanoseconds since 1970, if `has_wall_clock`. */
    bool has_wall_clock;
    int64_t wall_offset_ns;
};

void run_info_deinit(struct run_info *run);

/* Adds or replaces. */
MUST_USE struct error *run_info_set_fact(struct run_info *run, const char *key, const char *value);
/* NULL if it is not known. */
const char *run_info_fact(const struct run_info *run, const char *key);

/* The same two for attachments. */
MUST_USE struct error *run_info_attach(struct run_info *run, const char *key, const char *value);
const char *run_info_attachment(const struct run_info *run, const char *key);

/* Adds a warning, unless the same one is there. */
MUST_USE struct error *run_info_warn(struct run_info *run, const char *format, ...) PRINTF_LIKE(2);

/* Widens the time covered. */
void run_info_cover(struct run_info *run, int64_t start_ns, int64_t end_ns);
