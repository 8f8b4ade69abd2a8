/* Commands in flight. We hold a reference to each one's event, and report its times when the
 * runtime calls back. That can be after the program has learnt of the end, and it may die at once.
 * So each call that tells it of an end looks for finished commands too; the first to come reports.
 */
#pragma once

#include "layer.h"

/* What a command needs for counters. */
struct counted {
    struct gpu_meter meter;
    /* Of a kernel. Its gate is a user event that the kernel waits for. */
    struct gpu_turn turn;
    /* In serial mode: it completes when the kernel is ready to run. */
    cl_event ready;
};

/* Opens the gate at once, and releases `ready`. */
void counted_let_run(const struct counted *counted);

struct enqueued {
    /* A reference of our own, which is taken over. */
    cl_event event;
    uint64_t id;
    /* The program has the event too; its call has waited for the command. */
    bool is_shared, has_ended;
    bool is_barrier;
    /* NULL, or taken over. */
    const struct counted *counted;
};

void pending_add(struct queue *queue, const struct enqueued *command);

/* Reports the oldest commands of the queue, up to the first that has not ended. */
void pending_collect(struct queue *queue);
/* Reports the command of `event`, which has ended, and those that must have ended before it. */
void pending_collect_event(cl_event event);

/* Calls `visit` with the event of the queue's last barrier, unless that is known to have ended. */
void pending_visit_barrier(struct queue *queue, void (*visit)(cl_event, void *), void *argument);

/* clGetEventInfo() for the reference count, without our own reference. */
cl_int pending_count_references(cl_event event, size_t room, void *ret, size_t *ret_size);

/* NULL for a user event, or an invalid one. */
struct queue *queue_of_event(cl_event event);

/* Negative for a command that has failed, and for an invalid event. */
cl_int event_status(cl_event event);
