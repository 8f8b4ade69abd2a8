/* The sampling events of the `perf` engine: one for each thread, CPU and event that was chosen. */
#pragma once

#include "base/map.h"
#include "source/engine.h"
#include "source/perf_ring.h"

enum {
    /* The most that a record's 16-bit size allows. */
    PERF_STACK_BYTES = 65528
};

struct perf_events {
    const struct engine_settings *settings;
    /* Of the first event, which also reports tasks and mappings. All write records of one layout.
     */
    struct perf_event_attr attr;
    /* How many there are in each place. */
    uint32_t count;
    VEC(struct open_event) open;
    /* From the kernel's id to the index of the event, for all but the first. */
    struct map indices;
};

/* For each CPU. A program writes its samples elsewhere. */
static inline size_t perf_events_ring_bytes(const struct engine_settings *settings)
{
    return settings->program_fd ? 1 << 20 : 8 << 20;
}

void perf_events_init(struct perf_events *events, const struct engine_settings *settings);
void perf_events_deinit(struct perf_events *events);

/* A thread that has ended is no error. */
MUST_USE struct error *perf_events_follow(struct perf_events *events,
                                          const struct perf_rings *rings, uint32_t tid,
                                          bool from_exec);

/* Follows whatever runs on the ring's CPU, or only a cgroup if `cgroup_fd` is not -1. A CPU that is
 * offline is no error. */
MUST_USE struct error *perf_events_follow_cpu(struct perf_events *events,
                                              const struct perf_ring *ring, int cgroup_fd);

static inline uint32_t perf_events_index(const struct perf_events *events, uint64_t id)
{
    uint32_t index = map_get(&events->indices, id);
    return index == MAP_ABSENT ? 0 : index;
}

void perf_events_stop(const struct perf_events *events);

/* It may cost the profiled threads an interrupt. */
struct engine_totals perf_events_read(const struct perf_events *events);
