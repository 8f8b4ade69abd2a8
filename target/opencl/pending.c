#include "pending.h"

#include <sched.h>
#include <stdlib.h>

enum {
    /* How far an event is looked for in an out-of-order queue. Beyond, its callback reports it. */
    MAX_SEARCH = 1024,
    /* How often to give way to a thread that is about to release an event. */
    MAX_YIELDS = 10000,
    MAX_SPARES_AT_ONCE = 4096,
};

/* It is in its queue's list until it is reported; if it is shared, for as long as we hold the
 * event. */
struct pending {
    struct pending *older, *newer;
    struct queue *queue;
    cl_event event;
    uint64_t id;
    /* The program has the event too. */
    bool is_shared;
    /* Set under the queue's lock. */
    atomic_bool is_reported;
    /* One until it is reported, and one for each thread that is looking at the event. It rises only
     * under the lock, and not once it is reported. */
    atomic_uint event_users;
    /* One for the list, and one for each callback that is still to come. */
    atomic_uint owners;
    bool is_counted;
    struct counted counted[];
};

struct queue *queue_of_event(cl_event event)
{
    cl_command_queue handle = NULL;
    below.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(void *), &handle, NULL);
    return queue_find(handle);
}

cl_int event_status(cl_event event)
{
    cl_int status = CL_INVALID_EVENT;
    below.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status), &status, NULL);
    return status;
}

/* Plain ones are kept for the queue's next commands: a block that one thread allocates and another
 * frees is slow in any allocator. */
static void keep_spare(struct queue *queue, struct pending *spare)
{
    while (!atomic_compare_exchange_weak(&queue->spares, &spare->newer, spare))
        continue;
}

static void disown(struct pending *pending)
{
    if (--pending->owners)
        return;
    if (pending->is_counted)
        free(pending);
    else
        keep_spare(pending->queue, pending);
}

/* Many at once: single ones, never freed, would lie among the runtime's blocks, keep those from
 * joining when they are freed, and so slow its every allocation. */
static void make_spares(struct queue *queue)
{
    size_t count =
        queue->spares_made < MAX_SPARES_AT_ONCE ? queue->spares_made + 1 : MAX_SPARES_AT_ONCE;
    struct pending *spares = calloc(count, sizeof(*spares));
    for (; spares && count--; queue->spares_made++)
        keep_spare(queue, &spares[count]);
}

/* With the lock held, so that no other thread takes any. NULL when memory runs out. */
static struct pending *take_spare(struct queue *queue)
{
    if (!queue->spares)
        make_spares(queue);
    struct pending *spare = queue->spares;
    while (spare && !atomic_compare_exchange_weak(&queue->spares, &spare, spare->newer))
        continue;
    return spare;
}

/* With the lock held. */
static void unlink_pending(struct pending *pending)
{
    struct queue *queue = pending->queue;
    *(pending->older ? &pending->older->newer : &queue->oldest) = pending->newer;
    *(pending->newer ? &pending->newer->older : &queue->newest) = pending->older;
    if (queue->last_barrier == pending)
        queue->last_barrier = NULL;
}

/* The runtime is never called under our lock: it may call the program, which may call us. */
static void let_go_of_event(struct pending *pending)
{
    if (--pending->event_users)
        return;
    below.clReleaseEvent(pending->event);
    if (pending->is_shared) {
        pthread_mutex_lock(&pending->queue->lock);
        unlink_pending(pending);
        pthread_mutex_unlock(&pending->queue->lock);
    }
    disown(pending);
}

static uint64_t read_time(cl_event event, cl_profiling_info name)
{
    cl_ulong time = 0;
    return below.clGetEventProfilingInfo(event, name, sizeof(time), &time, NULL) ? 0 : time;
}

/* The caller is one of the event's users, or its callback. */
static void report(struct pending *pending, cl_int status)
{
    struct raw_gpu_times times = {
        read_time(pending->event, CL_PROFILING_COMMAND_QUEUED),
        read_time(pending->event, CL_PROFILING_COMMAND_SUBMIT),
        read_time(pending->event, CL_PROFILING_COMMAND_START),
        read_time(pending->event, CL_PROFILING_COMMAND_END),
    };
    /* Whoever finds it reported can rely on the record being there. */
    pthread_mutex_lock(&pending->queue->lock);
    bool is_first = !pending->is_reported;
    if (is_first) {
        if (pending->is_counted)
            gpu_meter_stop(&pending->counted->meter, pending->id);
        gpu_report_execution(pending->id, status == CL_COMPLETE ? &times : NULL);
        atomic_store_explicit(&pending->is_reported, true, memory_order_relaxed);
        if (!pending->is_shared)
            unlink_pending(pending);
    }
    pthread_mutex_unlock(&pending->queue->lock);
    if (!is_first)
        return;
    if (pending->is_counted && pending->counted->ready)
        gpu_turn_end(&pending->counted->turn);
    let_go_of_event(pending);
}

/* With the lock held. Gives `pending` if the caller has become a user of its event. */
static struct pending *use_event(struct pending *pending)
{
    if (!pending || pending->is_reported)
        return NULL;
    pending->event_users++;
    return pending;
}

static void on_end(cl_event event, cl_int status, void *argument)
{
    struct pending *pending = argument;
    if (!pending->is_reported)
        report(pending, status);
    disown(pending); // NOLINT(clang-analyzer-unix.Malloc): this callback is an owner
}

static void on_start(cl_event event, cl_int status, void *argument)
{
    struct pending *pending = argument;
    gpu_meter_start(&pending->counted->meter);
    disown(pending);
}

static void on_ready(cl_event ready, cl_int status, void *argument)
{
    struct pending *pending = argument;
    gpu_turn_ask(&pending->counted->turn);
    below.clReleaseEvent(ready);
    disown(pending);
}

static bool call_back(struct pending *pending, cl_event event, cl_int status,
                      void (*function)(cl_event, cl_int, void *))
{
    pending->owners++;
    bool is_set = !below.clSetEventCallback(event, status, function, pending);
    if (!is_set)
        pending->owners--;
    return is_set;
}

void counted_let_run(const struct counted *counted)
{
    if (counted->ready)
        below.clReleaseEvent(counted->ready);
    if (counted->turn.gate)
        counted->turn.admit(counted->turn.gate);
}

/* The gate has kept a kernel from starting before we could ask to hear of it. */
static void open_when_due(struct pending *pending)
{
    struct counted *counted = pending->counted;
    counted->turn.meter = &counted->meter;
    if (!counted->ready) {
        gpu_meter_release(&counted->meter);
        counted_let_run(counted);
    } else if (!call_back(pending, counted->ready, CL_COMPLETE, on_ready)) {
        gpu_turn_ask(&counted->turn);
        below.clReleaseEvent(counted->ready);
    }
}

/* Gives up the event. Returns whether the command had ended. */
static bool collect(struct pending *pending)
{
    cl_int status = event_status(pending->event);
    if (status <= CL_COMPLETE)
        report(pending, status);
    let_go_of_event(pending);
    return status <= CL_COMPLETE;
}

/* NULL when memory runs out. */
static struct pending *append(struct queue *queue, const struct enqueued *command)
{
    const struct counted *counted = command->counted;
    pthread_mutex_lock(&queue->lock);
    struct pending *pending =
        counted ? malloc(sizeof(*pending) + sizeof(*counted)) : take_spare(queue);
    if (pending) {
        *pending = (struct pending){queue->newest,    NULL,        queue,
                                    command->event,   command->id, command->is_shared,
                                    .event_users = 2, .owners = 2, .is_counted = counted};
        if (counted)
            *pending->counted = *counted;
        *(queue->newest ? &queue->newest->newer : &queue->oldest) = pending;
        queue->newest = pending;
        if (command->is_barrier)
            queue->last_barrier = pending;
    }
    pthread_mutex_unlock(&queue->lock);
    return pending;
}

void pending_add(struct queue *queue, const struct enqueued *command)
{
    const struct counted *counted = command->counted;
    cl_event event = command->event;
    struct pending *pending = append(queue, command);
    if (!pending) {
        if (counted)
            counted_let_run(counted);
        below.clReleaseEvent(event);
        return;
    }
    if (counted)
        call_back(pending, event, CL_RUNNING, on_start);
    /* It has been an owner from the start. */
    if (below.clSetEventCallback(event, CL_COMPLETE, on_end, pending))
        pending->owners--;
    if (counted)
        open_when_due(pending);
    if (command->has_ended)
        collect(pending);
    else
        let_go_of_event(pending);
}

void pending_collect(struct queue *queue)
{
    for (bool more = queue; more;) {
        pthread_mutex_lock(&queue->lock);
        struct pending *pending = queue->oldest;
        while (pending && !use_event(pending))
            pending = pending->newer;
        pthread_mutex_unlock(&queue->lock);
        more = pending && collect(pending);
    }
}

/* With the lock held. It searches from both ends, where a program's attention usually is. */
static struct pending *find(const struct queue *queue, cl_event event, size_t steps)
{
    struct pending *old = queue->oldest, *new = queue->newest;
    for (; old && new &&steps--; old = old->newer, new = new->older) {
        if (new->event == event || old->event == event)
            return new->event == event ? new : old;
    }
    return NULL;
}

void pending_collect_event(cl_event event)
{
    struct queue *queue = queue_of_event(event);
    pending_collect(queue);
    if (!queue || queue->is_in_order)
        return;
    pthread_mutex_lock(&queue->lock);
    struct pending *pending = use_event(find(queue, event, MAX_SEARCH));
    pthread_mutex_unlock(&queue->lock);
    if (pending)
        collect(pending);
}

void pending_visit_barrier(struct queue *queue, void (*visit)(cl_event, void *), void *argument)
{
    pthread_mutex_lock(&queue->lock);
    struct pending *barrier = use_event(queue->last_barrier);
    pthread_mutex_unlock(&queue->lock);
    if (!barrier)
        return;
    visit(barrier->event, argument);
    let_go_of_event(barrier);
}

/* NULL if we hold no reference to the event. One that is about to be released is waited for. */
static struct pending *hold_still(struct queue *queue, cl_event event)
{
    for (int yields = 0; queue && yields < MAX_YIELDS; yields++, sched_yield()) {
        pthread_mutex_lock(&queue->lock);
        struct pending *found = find(queue, event, SIZE_MAX), *used = use_event(found);
        pthread_mutex_unlock(&queue->lock);
        if (used || !found)
            return used;
    }
    return NULL;
}

cl_int pending_count_references(cl_event event, size_t room, void *ret, size_t *ret_size)
{
    struct pending *pending = hold_still(queue_of_event(event), event);
    cl_int status = below.clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, room, ret, ret_size);
    if (!status && ret && pending)
        --*(cl_uint *)ret;
    if (pending)
        let_go_of_event(pending);
    return status;
}
