/* Leaves an OpenCL device idle in gaps far shorter than the time between samples.
 * Usage: idle poll|finish ROUNDS. At the end it prints when it entered each function.
 *
 * overlap() and the wait for the kernel take most of the thread's time, while the device is busy.
 */
#include "opencl.h"

#include <unistd.h>

enum {
    KERNEL_ROUNDS = 700000,
    MAX_ENTRIES = 100000,
};

static struct {
    const char *function;
    long time_ns;
} entries[MAX_ENTRIES];
static int entry_count;

static void enter(const char *function)
{
    entries[entry_count].function = function;
    entries[entry_count++].time_ns = now_ns();
}

#define WORK(steps) for (volatile long i = 0, end = (steps); i < end; i++)

FRAME static void prepare(void)
{
    enter(__func__);
    for (long until = now_ns() + 200000 + random() % 800000; now_ns() < until;)
        WORK(3000);
}

FRAME static void wait_for_input(void)
{
    enter(__func__);
    usleep(20000);
}

FRAME static void overlap(void)
{
    enter(__func__);
    for (long until = now_ns() + 600000; now_ns() < until;)
        WORK(3000);
}

FRAME static void await_result(cl_command_queue queue, cl_event event, int polls)
{
    enter(__func__);
    for (cl_int status = CL_QUEUED; polls && status != CL_COMPLETE;) {
        WORK(9000);
        CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, 4, &status, NULL));
    }
    CHECK(clFinish(queue));
    clReleaseEvent(event);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    set_up();
    cl_command_queue queue = new_queue(0);
    cl_kernel kernel = new_kernel("spin", scratch, KERNEL_ROUNDS);
    for (long round = 0; round < atol(argv[2]) && entry_count < MAX_ENTRIES - 5; round++) {
        prepare();
        if (round % 100 == 50)
            wait_for_input();
        cl_event event;
        enter("launch");
        launch(queue, kernel, NULL, &event);
        overlap();
        await_result(queue, event, !strcmp(argv[1], "poll"));
    }
    for (int i = 0; i < entry_count; i++)
        printf("%s %ld\n", entries[i].function, entries[i].time_ns);
    return 0;
}
