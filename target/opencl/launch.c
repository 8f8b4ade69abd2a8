#include "launch.h"

#include <stdlib.h>
#include <string.h>

#include "readiness.h"

static _Atomic uint64_t kernel_releases;

static struct gpu_name *ask_name(cl_kernel kernel)
{
    char text[256];
    size_t size = 0;
    if (!below.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof(text), text, NULL))
        return gpu_intern(text);
    if (below.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size))
        return NULL;
    char *long_text = calloc(1, size + 1);
    struct gpu_name *name =
        long_text && !below.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, long_text, NULL)
            ? gpu_intern(long_text)
            : NULL;
    free(long_text);
    return name;
}

void launch_forget_kernels(void)
{
    kernel_releases++;
}

/* A thread mostly launches one kernel many times. */
static struct gpu_name *name_of(cl_kernel kernel)
{
    static _Thread_local struct {
        cl_kernel kernel;
        uint64_t releases;
        struct gpu_name *name;
    } last;
    uint64_t releases = kernel_releases;
    if (!last.name || last.kernel != kernel || last.releases != releases)
        last = (typeof(last)){kernel, releases, ask_name(kernel)};
    return last.name;
}

/* In an in-order queue, a command waits for those before it anyway. */
static bool has_open_dependency(const struct launch *launch)
{
    for (cl_uint i = 0; launch->waits && i < launch->wait_count; i++) {
        cl_event event = launch->waits[i];
        if (event && event_status(event) > CL_COMPLETE &&
            !(launch->queue->is_in_order && queue_of_event(event) == launch->queue))
            return true;
    }
    return false;
}

static void open_gate(void *gate)
{
    below.clSetUserEventStatus(gate, CL_COMPLETE);
    below.clReleaseEvent(gate);
}

/* Makes the kernel wait for a user event of ours too. */
static void add_gate(struct launch *launch)
{
    gpu_meter_init(&launch->counted.meter, &launch->queue->device->reported);
    /* The runtime has to see a malformed list as it is. */
    if (!launch->counted.meter.counters || !launch->wait_count != !launch->waits)
        return;
    cl_event *waits = calloc((size_t)launch->wait_count + 1, sizeof(void *));
    cl_event gate = waits ? below.clCreateUserEvent(launch->queue->context, NULL) : NULL;
    if (!gate) {
        free(waits);
        launch->counted.meter.counters = NULL;
        return;
    }
    launch->counted.turn = (struct gpu_turn){launch->name, NULL, open_gate, gate};
    pthread_mutex_lock(&launch->queue->launch_lock);
    if (launch->counting == GPU_SERIAL)
        launch->counted.ready = readiness_event(launch->queue, launch->wait_count, launch->waits);
    if (launch->waits)
        memcpy(waits, launch->waits, launch->wait_count * sizeof(void *));
    waits[launch->wait_count++] = gate;
    launch->waits = launch->own_waits = waits;
}

void launch_prepare(struct launch *launch, struct gpu_open_call *call,
                    const struct request *request, cl_kernel kernel)
{
    /* Field by field, since `counted` is large and seldom used. */
    launch->wait_count = request->wait_count;
    launch->waits = request->waits;
    launch->ret_event = request->ret_event;
    launch->is_barrier = false;
    launch->call = call;
    launch->request = *request;
    launch->own_waits = NULL;
    launch->queue = gpu_is_recording() ? queue_find(request->queue) : NULL;
    if (!launch->queue)
        return;
    launch->command = (struct raw_gpu_command){
        request->kind, has_open_dependency(launch) ? GPU_DEPENDS : 0, launch->queue->id};
    launch->name = kernel ? name_of(kernel) : NULL;
    launch->name = launch->name ? launch->name : call->name;
    if (!launch->ret_event)
        launch->ret_event = &launch->own_event;
    launch->counting = request->kind == GPU_BARRIER ? GPU_NOT_COUNTING : gpu_counting();
    if (launch->counting)
        launch->counted = (struct counted){0};
    if (launch->counting && request->kind == GPU_KERNEL)
        add_gate(launch);
    if (request->blocks)
        queue_lend_thread(launch->queue, true);
}

void launch_finish(struct launch *launch, cl_int status)
{
    struct queue *queue = launch->queue;
    if (launch->request.blocks)
        queue_lend_thread(queue, false);
    if (launch->own_waits) {
        pthread_mutex_unlock(&queue->launch_lock);
        free(launch->own_waits);
        if (status)
            counted_let_run(&launch->counted);
    }
    if (status || !queue) {
        gpu_report_call(launch->call, status);
        return;
    }
    struct enqueued command = {
        .event = *launch->ret_event,
        .id = gpu_report_launch(launch->call, launch->name, &queue->device->reported,
                                &launch->command),
        .is_shared = launch->request.ret_event,
        .has_ended = launch->request.blocks,
        .is_barrier = launch->is_barrier,
        .counted = launch->counting ? &launch->counted : NULL,
    };
    if (command.is_shared)
        below.clRetainEvent(command.event);
    pending_add(queue, &command);
    if (launch->request.blocks)
        pending_collect(queue);
}
