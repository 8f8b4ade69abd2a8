/* Counter tracks: one for each counter and its labels, and one for each built-in metric that can be
 * had. A count is drawn per second, so that a short interval makes no dip. */
#include <math.h>

#include "base/clock.h"
#include "export/metrics.h"
#include "export/trace.h"
#include "model/counter_names.h"

struct track {
    uint32_t pid;
    const char *name, *series;
    /* Of the last interval, which a closing event gives its width. */
    int64_t end_ns;
    double value;
};

struct counter_writer {
    struct sample_sink sink;
    struct trace *trace;
    /* Of the process that holds what belongs to none; 0 until it is needed. */
    uint32_t shared_pid;
    VEC(struct track) tracks;
    struct intern_table track_ids;
    /* By a counter's name, the group in which it first came. */
    struct map first_groups;
    struct arena names;
};

static void counter_writer_deinit(struct counter_writer *writer)
{
    vec_deinit(&writer->tracks);
    intern_table_deinit(&writer->track_ids);
    map_deinit(&writer->first_groups);
    arena_deinit(&writer->names);
}

static void write_point(struct trace *trace, const struct track *track, int64_t time_ns,
                        double value)
{
    trace_begin_event(trace, (struct trace_row){track->pid}, "C", "counter", track->name);
    json_put_integer(&trace->json, "ts", time_ns / NS_PER_US);
    json_begin_object(&trace->json, "args");
    json_put_number(&trace->json, track->series, value);
    trace_end_event_with_args(trace);
}

static void write_interval(struct trace *trace, struct track *track, int64_t start_ns,
                           int64_t end_ns, double value)
{
    if (!isfinite(value))
        return;
    write_point(trace, track, start_ns, value);
    track->end_ns = end_ns;
    track->value = end_ns > start_ns ? value : NAN;
}

static void close_track(struct trace *trace, const struct track *track)
{
    if (!isnan(track->value))
        write_point(trace, track, track->end_ns, track->value);
}

/* The group is named only for the copies of a counter. */
static struct error *name_track(struct counter_writer *writer, const struct item *item,
                                struct buffer *ret)
{
    const struct profile *profile = &writer->trace->query->profile;
    buffer_append_string(ret, profile_string(profile, item->reading.name));
    size_t count;
    const struct label *labels = profile_labels(profile, item->labels, &count);
    for (size_t i = 0; i < count; i++) {
        const char *key = profile_string(profile, labels[i].key);
        if (!strcmp(key, LABEL_GROUP)) {
            if (map_get(&writer->first_groups, item->reading.name) == MAP_ABSENT)
                TRY_ALLOC(map_put(&writer->first_groups, item->reading.name, labels[i].value));
            if (map_get(&writer->first_groups, item->reading.name) == labels[i].value)
                continue;
        }
        buffer_printf(ret, " %s=%s", key, profile_string(profile, labels[i].value));
    }
    return buffer_check(ret);
}

static struct error *add_track(struct counter_writer *writer, const struct item *item)
{
    struct trace_row row;
    if (item->thread)
        TRY(trace_thread_row(writer->trace, item->thread, &row));
    else if (!writer->shared_pid)
        TRY(trace_add_process(writer->trace, "Counters", &writer->shared_pid));
    struct track track = {item->thread ? row.pid : writer->shared_pid, .value = NAN};

    CLEANUP(buffer_deinit) struct buffer name = {0}, series = {0};
    TRY(name_track(writer, item, &name));
    const char *unit = profile_string(&writer->trace->query->profile, item->reading.unit);
    buffer_printf(&series, "%s%s", *unit ? unit : UNIT_COUNT,
                  item->duration_ns > UNKNOWN_COUNTING_NS ? "/s" : "");
    TRY_ALLOC((track.name = arena_copy(&writer->names, buffer_string(&name), name.size)) &&
              (track.series = arena_copy(&writer->names, buffer_string(&series), series.size)) &&
              vec_push(&writer->tracks, track));
    return NULL;
}

static struct error *take_item(struct sample_sink *sink, const struct item *item)
{
    struct counter_writer *writer = (struct counter_writer *)sink;
    const uint32_t key[] = {item->thread, item->labels, item->reading.name};
    uint32_t id;
    int64_t end_ns;
    if (__builtin_add_overflow(item->time_ns, item->duration_ns, &end_ns))
        return NULL;
    TRY(intern(&writer->track_ids, key, sizeof(key), &id));
    if (id == writer->tracks.count)
        TRY(add_track(writer, item));
    double value = reading_estimate(item);
    if (item->duration_ns > UNKNOWN_COUNTING_NS)
        value = value * NS_PER_SECOND / (double)item->duration_ns;
    write_interval(writer->trace, &writer->tracks.items[id], item->time_ns, end_ns, value);
    return NULL;
}

static struct error *write_metrics(struct trace *trace)
{
    CLEANUP(default_metrics_deinit) struct default_metrics metrics = {0};
    TRY(default_metrics_init(&metrics, trace->query));
    uint32_t pid = 0;
    VEC_FOREACH (part, &metrics.view.parts) {
        VEC_FOREACH (result, &part->results) {
            if (!result->series)
                continue;
            if (!pid)
                TRY(trace_add_process(trace, "Metrics", &pid));
            struct track track = {pid, result->metric->name, result->metric->unit, .value = NAN};
            for (size_t i = 0; i < part->interval_count; i++)
                write_interval(trace, &track, part->intervals[i].start_ns,
                               part->intervals[i].end_ns, result->series[i]);
            close_track(trace, &track);
        }
    }
    return NULL;
}

struct error *trace_write_counters(struct trace *trace)
{
    CLEANUP(counter_writer_deinit)
    struct counter_writer writer = {{NULL, take_item, ITEM_BIT(ITEM_READING)}, trace};
    TRY(sample_log_replay(&trace->query->items, &writer.sink));
    VEC_FOREACH (track, &writer.tracks)
        close_track(trace, track);
    return writer.tracks.count ? write_metrics(trace) : NULL;
}
