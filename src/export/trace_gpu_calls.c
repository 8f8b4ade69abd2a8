#include "export/trace_gpu_calls.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "export/trace_rows.h"

/* An arrow has the id of its call, but for the further ones of a call that launched several. */
#define FIRST_MADE_UP_ARROW (INT64_C(1) << 48)

/* An arrow follows its call directly, unless others began in the same nanosecond. */
#define MAX_SEARCHED_ROWS 64

/* A call, or an arrow, which sorts after its call. */
struct host_event {
    int64_t thread, start_ns, is_arrow, id;
    /* Of an arrow: when the execution began. */
    int64_t end_ns;
    int64_t name, status;
    /* Of an arrow: the row of the execution. */
    int64_t pid, tid;
};

struct call_writer {
    struct trace *trace;
    /* Each row is tagged with the id of its latest call. */
    struct row_group group;
    size_t last_row;
    int64_t last_call_with_arrow, next_made_up_arrow;
};

static void call_writer_deinit(struct call_writer *writer)
{
    row_group_deinit(&writer->group);
}

void gpu_calls_init(struct gpu_calls *calls)
{
    calls->events = SORTER_OF(struct host_event);
}

void gpu_calls_deinit(struct gpu_calls *calls)
{
    sorter_deinit(&calls->events);
}

struct error *gpu_calls_add(struct gpu_calls *calls, const struct item *call)
{
    struct host_event event = {
        .thread = call->thread,
        .start_ns = call->time_ns,
        .id = call->gpu_call.id,
        .end_ns = call->time_ns + call->duration_ns,
        .name = call->gpu_call.name,
        .status = call->gpu_call.status,
    };
    return sorter_add(&calls->events, &event);
}

struct error *gpu_calls_add_arrow(struct gpu_calls *calls, int64_t id, uint32_t thread,
                                  int64_t call_ns, struct trace_row row, int64_t begin_ns)
{
    struct host_event event = {thread, call_ns, true, id, begin_ns, .pid = row.pid, .tid = row.tid};
    return sorter_add(&calls->events, &event);
}

static struct error *write_call(struct call_writer *writer, const struct host_event *call)
{
    struct trace *trace = writer->trace;
    struct packed_row *row;
    TRY(row_group_begin_slice(&writer->group, trace, GPU_CATEGORY,
                              profile_string(&trace->query->profile, call->name), call->start_ns,
                              call->end_ns, &row));
    row->tag = call->id;
    writer->last_row = row - writer->group.rows.items;
    json_put_integer(&trace->json, "id", call->id);
    if (call->status)
        json_put_integer(&trace->json, "status", call->status);
    trace_end_event_with_args(trace);
    return NULL;
}

static void write_arrow_end(struct trace *trace, struct trace_row row, const char *phase,
                            int64_t time_ns, int64_t id)
{
    trace_begin_event(trace, row, phase, GPU_CATEGORY, "launch");
    trace_put_time(trace, "ts", time_ns);
    json_put_integer(&trace->json, "id", id);
    /* It binds to the slice that encloses its time, not to the next one. */
    json_put_string(&trace->json, "bp", "e");
    json_end_object(&trace->json);
}

/* NULL for a call that the filters have left out. */
static const struct packed_row *find_call(const struct call_writer *writer, int64_t id)
{
    const struct packed_row *rows = writer->group.rows.items;
    size_t count = writer->group.rows.count;
    if (writer->last_row < count && rows[writer->last_row].tag == id)
        return &rows[writer->last_row];
    for (size_t i = 0; i < MIN(count, MAX_SEARCHED_ROWS); i++) {
        if (rows[i].tag == id)
            return &rows[i];
    }
    return NULL;
}

static void write_arrow(struct call_writer *writer, const struct host_event *arrow)
{
    const struct packed_row *call = find_call(writer, arrow->id);
    if (!call)
        return;
    int64_t id =
        arrow->id == writer->last_call_with_arrow ? writer->next_made_up_arrow++ : arrow->id;
    writer->last_call_with_arrow = arrow->id;
    write_arrow_end(writer->trace, call->row, "s", arrow->start_ns, id);
    write_arrow_end(writer->trace, (struct trace_row){arrow->pid, arrow->tid}, "f", arrow->end_ns,
                    id);
}

/* Calls are exact and samples are not, so on the thread's own row they would overlap in part. */
static struct error *begin_thread(struct call_writer *writer, uint32_t id)
{
    const struct profile *profile = &writer->trace->query->profile;
    const struct thread *thread = profile_thread(profile, id);
    struct trace_row own;
    TRY(trace_thread_row(writer->trace, id, &own));
    row_group_begin(&writer->group, own.pid);
    buffer_printf(&writer->group.title, "%s %u: GPU calls",
                  thread->name ? profile_string(profile, thread->name) : "thread", thread->tid);
    return NULL;
}

struct error *gpu_calls_write(struct gpu_calls *calls, struct trace *trace)
{
    CLEANUP(call_writer_deinit)
    struct call_writer writer = {trace, .next_made_up_arrow = FIRST_MADE_UP_ARROW};
    TRY(sorter_rewind(&calls->events));
    for (int64_t thread = -1; !output_failed(trace->json.output);) {
        const struct host_event *event;
        TRY(sorter_next(&calls->events, &event));
        if (!event)
            break;
        if (event->thread != thread)
            TRY(begin_thread(&writer, event->thread));
        thread = event->thread;
        if (event->is_arrow)
            write_arrow(&writer, event);
        else
            TRY(write_call(&writer, event));
    }
    return NULL;
}
