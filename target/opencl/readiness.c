/* In an in-order queue a marker tells. In another it cannot, since PoCL has a marker wait for every
 * earlier command whatever its list says. So there the events and the last barrier are counted. */
#include "readiness.h"

#include <stdlib.h>

#include "pending.h"

struct countdown {
    atomic_uint left;
    /* A user event. */
    cl_event ready;
};

static void count_down(cl_event event, cl_int status, void *argument)
{
    struct countdown *countdown = argument;
    if (--countdown->left)
        return;
    below.clSetUserEventStatus(countdown->ready, CL_COMPLETE);
    below.clReleaseEvent(countdown->ready);
    free(countdown);
}

static void await(cl_event event, void *argument)
{
    struct countdown *countdown = argument;
    countdown->left++;
    if (below.clSetEventCallback(event, CL_COMPLETE, count_down, countdown))
        countdown->left--;
}

cl_event readiness_event(struct queue *queue, cl_uint wait_count, const cl_event *waits)
{
    cl_event ready = NULL;
    if (queue->is_in_order) {
        below.clEnqueueMarkerWithWaitList(queue->handle, wait_count, waits, &ready);
        return ready;
    }
    struct countdown *countdown = malloc(sizeof(*countdown));
    ready = countdown ? below.clCreateUserEvent(queue->context, NULL) : NULL;
    if (!ready) {
        free(countdown);
        return NULL;
    }
    below.clRetainEvent(ready);
    *countdown = (struct countdown){1, ready};
    for (cl_uint i = 0; i < wait_count; i++)
        await(waits[i], countdown);
    pending_visit_barrier(queue, await, countdown);
    count_down(NULL, CL_COMPLETE, countdown);
    return ready;
}
