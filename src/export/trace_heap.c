/* A counter track of each process's live heap. */
#include "base/cleanup.h"
#include "export/trace.h"
#include "model/heap.h"

struct level {
    double bytes;
    /* Of the last sample, which has not been drawn yet; `thread` is 0 before the first. */
    int64_t time_ns;
    uint32_t thread;
};

struct heap_tracks {
    struct sample_sink sink;
    struct trace *trace;
    uint32_t type;
    /* By process. */
    VEC(struct level) levels;
};

static void heap_tracks_deinit(struct heap_tracks *tracks)
{
    vec_deinit(&tracks->levels);
}

static struct error *draw(struct trace *trace, const struct level *level)
{
    if (!level->thread)
        return NULL;
    struct trace_row row;
    TRY(trace_thread_row(trace, level->thread, &row));
    trace_begin_event(trace, row, "C", "heap", VALUE_HEAP_LIVE_SIZE);
    trace_put_time(trace, "ts", level->time_ns);
    json_begin_object(&trace->json, "args");
    json_put_number(&trace->json, UNIT_BYTES, level->bytes);
    trace_end_event_with_args(trace);
    return NULL;
}

static struct error *take(struct sample_sink *sink, const struct sample *sample)
{
    struct heap_tracks *tracks = (struct heap_tracks *)sink;
    const struct profile *profile = &tracks->trace->query->profile;
    /* The leaks of ended processes come back at the very end. */
    if (sample->time_ns == SAMPLE_NO_TIME || sample->time_ns >= profile->run.end_ns)
        return NULL;
    for (uint32_t i = 0; i < sample->value_count; i++) {
        if (sample->values[i].type != tracks->type)
            continue;
        size_t process = profile_thread(profile, sample->thread)->process;
        TRY_ALLOC(vec_extend_to(&tracks->levels, process + 1));
        struct level *level = &tracks->levels.items[process];
        if (level->time_ns != sample->time_ns)
            TRY(draw(tracks->trace, level));
        *level = (struct level){level->bytes + sample->values[i].amount, sample->time_ns,
                                sample->thread};
    }
    return NULL;
}

struct error *trace_write_heap(struct trace *trace)
{
    CLEANUP(heap_tracks_deinit) struct heap_tracks tracks = {{take}, trace};
    if (!query_find_value(trace->query, VALUE_HEAP_LIVE_SIZE, &tracks.type))
        return NULL;
    TRY(sample_log_replay(&trace->query->samples, &tracks.sink));
    VEC_FOREACH (level, &tracks.levels)
        TRY(draw(trace, level));
    return NULL;
}
