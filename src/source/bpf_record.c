#include "source/bpf_record.h"

#include "base/text.h"
#include "source/attach.h"

/* `event` holds all that is common to the events of the record. */
static struct error *send(const struct engine_settings *settings, struct event *event,
                          enum event_kind kind)
{
    event->kind = kind;
    return settings->sink->take(settings->sink, event);
}

static struct error *send_timeline(const struct engine_settings *settings, struct event *event)
{
    return event->report->timeline.since_ns ? send(settings, event, EVENT_TIMELINE) : NULL;
}

static struct error *read_stack(struct bpf_ring *ring, const struct bpf_stack_record *record,
                                struct event *ret)
{
    struct sampled_stack *stack = &ret->stack;
    const struct buffer *walk;
    TRY(bpf_ring_snapshot(ring, record, &stack->snapshot, &walk));
    stack->scripts = (struct script_source){SCRIPTS_AT_RECORD, ret->tid, walk->data, walk->size,
                                            record->thread_pointer};
    stack->kernel = record->kernel;
    stack->kernel_depth = record->kernel_depth;
    /* A copy that has run into the end of its mapping would gain nothing by being longer. */
    const struct stack_copy *copies = stack->snapshot.stacks;
    stack->could_copy_more =
        record->could_copy_more &&
        copies[0].size + copies[1].size == record->extents[0].size + record->extents[1].size &&
        copies[0].size + copies[1].size < BPF_MAX_STACK_BYTES;
    ret->amount = (int64_t)record->amount;
    ret->ticks = record->ticks;
    return NULL;
}

/* A child that is born straight into a cgroup has the code of a parent outside it. */
static struct error *deliver_birth(const struct engine_settings *settings, struct event *event)
{
    uint32_t source = event->pid == event->tid ? event->parent_pid : event->pid;
    if (source)
        TRY(attach_announce_stranger(
            settings->tracker, &(struct event){.time_ns = event->time_ns, source}, settings->sink));
    TRY(send(settings, event, EVENT_FORK));
    return send_timeline(settings, event);
}

static struct error *deliver_exit(const struct engine_settings *settings, struct event *event)
{
    const struct bpf_timeline *timeline = &event->report->timeline;
    TRY(send_timeline(settings, event));
    event->amount = timeline->sums_ns[BPF_PHASE_RUNNING] + event->time_ns - timeline->since_ns;
    return send(settings, event, EVENT_THREAD_USED);
}

struct error *bpf_record_deliver(struct bpf_ring *ring, const struct bpf_record_header *header,
                                 const struct engine_settings *settings)
{
    if (header->kind == BPF_RECORD_PIECE)
        return bpf_ring_take_piece(ring, (const struct bpf_piece *)header);
    if (header->kind == BPF_RECORD_WALK_PIECE)
        return bpf_ring_take_walk_piece(ring, (const struct bpf_walk_piece *)header);
    const struct bpf_thread_record *record = (const struct bpf_thread_record *)header;
    struct event event = {EVENT_NONE,         header->time_ns,    record->pid,     record->tid,
                          record->parent_pid, record->parent_tid, .report = record};
    copy_name(event.name, record->name);
    /* A task that has been reaped has no number, and neither has an idle CPU. */
    if ((!event.pid || !event.tid) &&
        !(settings->samples_idle && starts_with(event.name, IDLE_NAME)))
        return NULL;
    if (header->kind == BPF_RECORD_LEFT)
        return send(settings, &event, EVENT_LEFT);
    if (header->kind == BPF_RECORD_BIRTH)
        return deliver_birth(settings, &event);
    TRY(attach_announce_stranger(settings->tracker, &event, settings->sink));

    switch (header->kind) {
    case BPF_RECORD_SAMPLE:
        TRY(read_stack(ring, (const struct bpf_stack_record *)header, &event));
        TRY(send_timeline(settings, &event));
        return send(settings, &event, EVENT_SAMPLE);
    case BPF_RECORD_WAIT_BEGINS:
    case BPF_RECORD_WAIT_GOES_ON:
        TRY(read_stack(ring, (const struct bpf_stack_record *)header, &event));
        return send_timeline(settings, &event);
    case BPF_RECORD_EXIT:
        return deliver_exit(settings, &event);
    case BPF_RECORD_MOVED:
        event.cgroup = ((const struct bpf_move_record *)header)->path;
        return send(settings, &event, EVENT_MOVED);
    default:
        return send_timeline(settings, &event);
    }
}
