/* An engine takes samples in the profiled processes and hands them over as events. Each is one file
 * that defines a struct engine_kind. Not thread-safe. */
#pragma once

#include "counter/sampled.h"
#include "source/order.h"
#include "track/event.h"

struct engine_settings {
    /* Samples a second; of CPU time, unless there are `events`. */
    uint64_t frequency;
    /* NULL for CPU time. With a `period`, that replaces the frequency. */
    const struct sampled_events *events;
    uint64_t period;
    /* The mean bytes between samples of allocations; 0 leaves the allocator alone. */
    uint64_t heap_spacing;
    struct perf_access perf;
    /* `perf` will be attached to the processes that the timer cannot sample. */
    bool perf_adopts;
    /* The states of threads are wanted too: switch records, or else word of each start and end. */
    bool follows_threads;
    /* An epoll set, for the descriptors that ask for a drain before it is due. */
    int wakeups;
    /* Where the events go. */
    struct event_sink *sink;
};

/* The first member of each engine's own struct. */
struct engine {
    const struct engine_kind *kind;
    /* The CPU time between samples that it can really keep to. */
    int64_t interval_ns;
};

struct engine_totals {
    uint64_t lost_samples, lost_annotations;
    /* All that was counted of each event, whether sampled or not; 0 if the engine does not know. */
    int64_t counted[MAX_SAMPLED_EVENTS];
};

struct engine_kind {
    const char *name;
    /* The most stack that one sample copies. */
    uint32_t max_stack_bytes;

    /* `settings` must outlive the engine. */
    struct error *(*create)(const struct engine_settings *settings, struct engine **ret);
    void (*destroy)(struct engine *engine);

    /* The environment for the program that is launched, in one allocation. Optional. */
    struct error *(*environment)(struct engine *engine, char ***ret);
    /* Follows a child, and all its descendants, from its exec on. Optional. */
    struct error *(*launch)(struct engine *engine, uint32_t pid);
    /* Follows a running process, and descendants yet to come. Optional. */
    struct error *(*attach)(struct engine *engine, uint32_t pid);
    /* A sample's stack was cut where `could_copy_more`. Optional. */
    void (*copy_more)(struct engine *engine);

    /* The three steps of engines_drain(). The first appends every record up to `until_ns`, the
     * second hands the events of one to the sink, and the third frees their room. */
    struct error *(*collect)(struct engine *engine, int64_t until_ns, pending_records *pending);
    struct error *(*deliver)(struct engine *engine, const struct pending_record *record);
    void (*release)(struct engine *engine, int64_t until_ns);
    /* Takes no more samples; a last drain may follow. */
    void (*stop)(struct engine *engine);
    /* The `final` figures are exact, but may cost the profiled threads an interrupt. */
    struct engine_totals (*totals)(struct engine *engine, bool final);
};

extern const struct engine_kind timer_engine, perf_engine, proc_engine;
/* The switch records of `perf` without its samples, beside another engine. */
extern const struct engine_kind switches_engine;
/* The preloaded library without its timer, beside another engine. It hands over only what the
 * program's own calls have written: annotations, allocations, launches. */
extern const struct engine_kind hooks_engine;

/* Hands over the events of all `engines` but NULL ones in order of time, up to `until_ns`, a time
 * read before the call. `pending` is room to work in. `*current` is the engine that is at it. */
MUST_USE struct error *engines_drain(struct engine *const *engines, size_t count, int64_t until_ns,
                                     pending_records *pending, struct engine **current);

static inline void engine_destroy(struct engine *engine)
{
    if (engine)
        engine->kind->destroy(engine);
}
DEFINE_CLEANUP(struct engine *, engine_destroy)
