/* A sink that gathers kernel launches and their counters, and gives them back joined and in order
 * of their index. */
#pragma once

#include "base/map.h"
#include "model/gpu_stages.h"
#include "model/sample.h"
#include "query/sorter.h"

/* Further counters are left out, and counted. */
#define MAX_GPU_COUNTERS 4096

struct gpu_launch {
    int64_t index;
    /* `name` is a string of the profile. */
    int64_t name, thread, device, queue, flags;
    /* The products of the dimensions; 0 if there are none. */
    int64_t grid, group;
    struct gpu_stages at;
};

struct gpu_launches {
    struct sample_sink sink;
    /* The names of the counters, as strings of the profile, in order of arrival. */
    VEC(uint32_t) counters;
    bool any_shared, has_too_many_counters;
    /* Launches without times, which are left out. */
    uint64_t untimed;

    /* Set by gpu_launches_next(). A count is NaN where there is none. */
    VEC(double) counts;
    bool is_shared;
    /* Counts so far whose pass had launched another kernel at their index. */
    uint64_t mismatches;

    /* Private. */
    struct map counter_ids;
    struct sorter launch_rows, count_rows;
    const struct count_row *next_count;
};

void gpu_launches_init(struct gpu_launches *launches);
void gpu_launches_deinit(struct gpu_launches *launches);

MUST_USE struct error *gpu_launches_finish(struct gpu_launches *launches);

/* The next launch, valid until the next call, or NULL. */
MUST_USE struct error *gpu_launches_next(struct gpu_launches *launches,
                                         const struct gpu_launch **ret);
