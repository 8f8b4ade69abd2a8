/* Usage: launches COUNT [floor]. Launches tiny kernels, and prints the seconds that the loop took.
 * With `floor` it also does what any tracer must, and keeps nothing. */
#include "../tests/programs/opencl.h"

enum {
    /* The runtime's own memory grows with what is in flight. */
    LAUNCHES_PER_WAIT = 10000
};

static void read_times(cl_event event, cl_int status, void *unused)
{
    for (int name = CL_PROFILING_COMMAND_QUEUED; name <= CL_PROFILING_COMMAND_END; name++)
        CHECK(clGetEventProfilingInfo(event, name, sizeof(cl_ulong), &(cl_ulong){0}, NULL));
    CHECK(clReleaseEvent(event));
}

static void launch_timed(cl_command_queue queue, cl_kernel kernel)
{
    cl_event event;
    now_ns();
    launch(queue, kernel, NULL, &event);
    now_ns();
    CHECK(clSetEventCallback(event, CL_COMPLETE, read_times, NULL));
}

int main(int argc, char **argv)
{
    int is_floor = argc == 3 && !strcmp(argv[2], "floor");
    if (argc != 2 && !is_floor)
        return 2;
    set_up();
    cl_command_queue queue = new_queue(is_floor ? CL_QUEUE_PROFILING_ENABLE : 0);
    cl_kernel kernel = new_kernel("spin", scratch, 1);
    launch(queue, kernel, NULL, NULL);
    CHECK(clFinish(queue));

    long start_ns = now_ns();
    for (long left = strtol(argv[1], NULL, 10); left-- > 0;) {
        if (is_floor)
            launch_timed(queue, kernel);
        else
            launch(queue, kernel, NULL, NULL);
        if (left % LAUNCHES_PER_WAIT == 0)
            CHECK(clFinish(queue));
    }
    printf("%f\n", (double)(now_ns() - start_ns) / 1e9);
}
