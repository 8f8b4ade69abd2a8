/* A Chrome trace that is being written. Each part of the export is a function that adds events. */
#pragma once

#include "codec/json_writer.h"
#include "query/query.h"

struct chrome_options {
    /* A GPU command is three slices, one for each stage. */
    bool device_stages;
    /* A device has rows by the names of its commands, not by queue. */
    bool kernel_rows;
    /* Set by those options of PTI that ask for what every trace has. */
    bool is_implied;
};

/* Where an event is drawn. */
struct trace_row {
    uint32_t pid, tid;
};

struct trace {
    const struct query *query;
    const struct chrome_options *options;
    struct json_writer json;

    /* Private. The ids in the trace, by process and thread of the profile, and those taken. */
    struct map pids, tids, taken_pids, taken_tids;
    /* By tid: the last of the profile's threads to have it. */
    struct map last_threads;
    /* The same for processes. */
    struct map last_processes;
};

void trace_deinit(struct trace *trace);

/* The row of one of the profile's threads. It is named at its first use. */
MUST_USE struct error *trace_thread_row(struct trace *trace, uint32_t thread,
                                        struct trace_row *ret);

/* A process, or a row within one, that stands for none of the profile's. */
MUST_USE struct error *trace_add_process(struct trace *trace, const char *name, uint32_t *ret_pid);
MUST_USE struct error *trace_add_row(struct trace *trace, uint32_t pid, const char *name,
                                     struct trace_row *ret);

/* Begins an event's object. `phase` is such as "X". */
void trace_begin_event(struct trace *trace, struct trace_row row, const char *phase,
                       const char *category, const char *name);
/* A time or a duration, in microseconds and exact to the nanosecond. */
void trace_put_time(struct trace *trace, const char *key, int64_t ns);
/* Begins a metadata event and its `args`. */
void trace_begin_metadata(struct trace *trace, struct trace_row row, const char *name);
/* Ends `args`, and the event. */
void trace_end_event_with_args(struct trace *trace);

/* The parts. */
MUST_USE struct error *trace_write_samples(struct trace *trace);
MUST_USE struct error *trace_write_states(struct trace *trace);
MUST_USE struct error *trace_write_ranges(struct trace *trace);
MUST_USE struct error *trace_write_gpu(struct trace *trace);
MUST_USE struct error *trace_write_counters(struct trace *trace);
MUST_USE struct error *trace_write_heap(struct trace *trace);
