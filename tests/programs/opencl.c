/* OpenCL work whose truth is known. Usage: opencl SCENARIO [ARGUMENT]. A line that begins with
 * "event" has the four times of a kernel, as the runtime tells them.
 */
#include "opencl.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    MILLISECOND_ROUNDS = 700000,
};

static const cl_bitfield profiled = CL_QUEUE_PROFILING_ENABLE;
static const cl_bitfield unordered = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
static const char *argument = "0";

static long time_of(cl_event event, cl_profiling_info name)
{
    cl_ulong time;
    CHECK(clGetEventProfilingInfo(event, name, sizeof(time), &time, NULL));
    return (long)time;
}

static long length_of(cl_event event)
{
    return time_of(event, CL_PROFILING_COMMAND_END) - time_of(event, CL_PROFILING_COMMAND_START);
}

static void print_event(cl_event event)
{
    printf("event");
    for (int name = CL_PROFILING_COMMAND_QUEUED; name <= CL_PROFILING_COMMAND_END; name++)
        printf(" %ld", time_of(event, name));
    printf("\n");
}

FRAME static void run_and_print(cl_command_queue queue, cl_kernel kernel)
{
    cl_event event;
    launch(queue, kernel, NULL, &event);
    CHECK(clWaitForEvents(1, &event));
    print_event(event);
    clReleaseEvent(event);
}

FRAME static void compute_on_host(void)
{
    for (long end = now_ns() + 40000000; now_ns() < end;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

FRAME static void launch_behind_gate(cl_command_queue queue, cl_kernel kernel)
{
    cl_event gate = clCreateUserEvent(context, NULL), event;
    launch(queue, kernel, gate, &event);
    CHECK(clFlush(queue));
    usleep(50000);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
    print_event(event);
}

/* Seven kernels, and one command of each other kind. */
FRAME static void timeline(void)
{
    static char host[1 << 20];
    cl_command_queue queue = new_queue(profiled);
    cl_kernel kernel = new_kernel("spin", scratch, MILLISECOND_ROUNDS);
    run_and_print(queue, kernel);
    CHECK(clEnqueueWriteBuffer(queue, scratch, CL_TRUE, 0, sizeof(host), host, 0, NULL, NULL));
    CHECK(clEnqueueFillBuffer(queue, scratch, "abcd", 4, 0, 4096, 0, NULL, NULL));
    CHECK(clEnqueueCopyBuffer(queue, scratch, scratch, 0, 8192, 1000, 0, NULL, NULL));
    CHECK(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
    CHECK(clEnqueueBarrier(queue));
    char *mapped =
        clEnqueueMapBuffer(queue, scratch, CL_TRUE, CL_MAP_READ, 8192, 64, 0, NULL, NULL, NULL);
    printf("result %.8s\n", mapped);
    CHECK(clEnqueueUnmapMemObject(queue, scratch, mapped, 0, NULL, NULL));
    for (int i = 0; i < 5; i++) {
        compute_on_host();
        run_and_print(queue, kernel);
    }
    launch_behind_gate(queue, kernel);
    printf("refused %d\n",
           clEnqueueReadBuffer(queue, scratch, CL_TRUE, 1, sizeof(host), host, 0, NULL, NULL));
}

FRAME static void nap_before_launches(void)
{
    for (int i = 0; i < 500; i++)
        usleep(200);
}

/* Waits of one length, too short for most to be seen: before the first launch, and between. */
static void naps(void)
{
    cl_command_queue queue = new_queue(0);
    cl_kernel kernel = new_kernel("spin", scratch, 1);
    nap_before_launches();
    for (int i = 0; i < 100; i++) {
        launch(queue, kernel, NULL, NULL);
        CHECK(clFinish(queue));
        usleep(200);
    }
}

/* Each kernel may get the handle of the one before it, which has another name. */
static void reuse(void)
{
    cl_command_queue queue = new_queue(0);
    for (int i = 0; i < 100; i++) {
        cl_kernel kernel = new_kernel(i % 2 ? "touch" : "spin", scratch, 1);
        launch(queue, kernel, NULL, NULL);
        CHECK(clFinish(queue));
        usleep(200);
        CHECK(clReleaseKernel(kernel));
    }
}

static void print_queue(cl_command_queue queue)
{
    cl_queue_properties flags, list[8];
    size_t size = 0;
    cl_uint references;
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof(flags), &flags, NULL));
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, 4, &references, NULL));
    cl_int status =
        clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof(list), list, &size);
    printf("queue %lu %u %d:", flags, references, status);
    for (size_t i = 0; i < size / sizeof(*list); i++)
        printf(" %lu", list[i]);
    printf("\n");
}

static void print_state(cl_event event)
{
    cl_uint references, type;
    cl_ulong time;
    CHECK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, 4, &references, NULL));
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, 4, &type, NULL));
    printf("state %u %x %d\n", references, type,
           clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &time, NULL));
}

/* Prints all that could give a layer away. */
static void introspect(void)
{
    const cl_queue_properties *lists[] = {
        NULL,
        (cl_queue_properties[]){0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, unordered, 0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, profiled, 0},
    };
    cl_kernel kernel = new_kernel("spin", scratch, 1);
    for (int i = 0; i < 5; i++) {
        cl_command_queue queue =
            i < 4 ? clCreateCommandQueueWithProperties(context, device, lists[i], NULL)
                  : new_queue(0);
        print_queue(queue);
        cl_event gate = clCreateUserEvent(context, NULL), event;
        launch(queue, kernel, gate, &event);
        print_state(event);
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
        CHECK(clFinish(queue));
        /* The runtime drops its own references a moment later. */
        usleep(40000);
        print_state(event);
        clReleaseEvent(event);
        print_queue(queue);
        const size_t one = 1;
        printf("errors %d %d\n",
               clEnqueueNDRangeKernel(queue, kernel, 0, NULL, &one, &one, 0, NULL, NULL),
               clEnqueueFillBuffer(queue, scratch, "a", 1, 0, 1, 1, NULL, NULL));
        clReleaseCommandQueue(queue);
    }
    cl_int status;
    clCreateCommandQueueWithProperties(context, device, (cl_queue_properties[]){7, 7, 0}, &status);
    printf("errors %d %d\n", status, clFinish(NULL));
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
}

/* Two callers with frames of one size, so that only a stack tells them apart. */
FRAME static void often_and_short(cl_command_queue queue, cl_kernel kernel, cl_event *ret)
{
    CHECK(clSetKernelArg(kernel, 1, 4, &(cl_uint){1000}));
    launch(queue, kernel, NULL, ret);
}

FRAME static void seldom_and_long(cl_command_queue queue, cl_kernel kernel, cl_event *ret)
{
    CHECK(clSetKernelArg(kernel, 1, 4, &(cl_uint){12000}));
    launch(queue, kernel, NULL, ret);
}

static void flood(void)
{
    cl_command_queue queue = new_queue(profiled);
    cl_kernel kernel = new_kernel("spin", scratch, 1);
    long sums[2] = {0};
    for (long left = atol(argument); left > 0; left -= 100) {
        cl_event events[100];
        for (int i = 0; i < 100; i++)
            (i % 4 ? often_and_short : seldom_and_long)(queue, kernel, &events[i]);
        CHECK(clFinish(queue));
        for (int i = 0; i < 100; i++) {
            sums[i % 4 == 0] += length_of(events[i]);
            clReleaseEvent(events[i]);
        }
    }
    printf("%ld %ld\n", sums[0], sums[1]);
}

/* With the recorder stopped, the ring fills. */
static void overflow(void)
{
    cl_command_queue queue = new_queue(0);
    cl_kernel kernel = new_kernel("spin", scratch, 1);
    launch(queue, kernel, NULL, NULL);
    CHECK(clFinish(queue));
    kill(getppid(), SIGSTOP);
    for (long i = atol(argument); i > 0; i--)
        CHECK(clSetKernelArg(kernel, 1, 4, &(cl_uint){1}));
    for (int i = 0; i < 100; i++)
        launch(queue, kernel, NULL, NULL);
    CHECK(clFinish(queue));
    kill(getppid(), SIGCONT);
}

FRAME static void *launch_many(void *shared)
{
    cl_command_queue queue = shared ? shared : new_queue(unordered);
    cl_kernel kernel = new_kernel("spin", clCreateBuffer(context, 0, 4, NULL, NULL), 100);
    for (int i = 0; i < 200; i++)
        launch(queue, kernel, NULL, NULL);
    CHECK(clFinish(queue));
    return NULL;
}

/* Four threads, two of them on one queue. */
static void crowd(void)
{
    cl_command_queue shared = new_queue(0);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, launch_many, i < 2 ? shared : NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

/* 500 kernels end, and three never do; then the signal, or the end. It never calls clFinish(). */
static void die(void)
{
    cl_command_queue queue = new_queue(0);
    cl_kernel kernel = new_kernel("spin", scratch, 100);
    cl_event last, gate = clCreateUserEvent(context, NULL);
    for (int i = 0; i < 500; i++)
        launch(queue, kernel, NULL, i == 499 ? &last : NULL);
    for (int i = 0; i < 3; i++)
        launch(queue, kernel, gate, NULL);
    CHECK(clFlush(queue));
    for (cl_int status = CL_QUEUED; status != CL_COMPLETE; usleep(100))
        CHECK(clGetEventInfo(last, CL_EVENT_COMMAND_EXECUTION_STATUS, 4, &status, NULL));
    /* PoCL's compiler has a handler for SIGSEGV. */
    signal(atoi(argument), SIG_DFL);
    raise(atoi(argument));
    _exit(0);
}

static cl_mem untouched_buffer(size_t pages)
{
    void *memory =
        mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * PAGE, MADV_NOHUGEPAGE);
    return clCreateBuffer(context, CL_MEM_USE_HOST_PTR, pages * PAGE, memory, NULL);
}

/* One kernel warms up. Then two that touch 4,096 and 8,192 pages become ready at once, on two
 * queues, and `spin` follows. */
static void pages(void)
{
    cl_command_queue queues[] = {new_queue(0), new_queue(unordered)};
    launch(queues[0], new_kernel("touch", untouched_buffer(1), 1), NULL, NULL);
    CHECK(clFinish(queues[0]));
    cl_event gate = clCreateUserEvent(context, NULL);
    for (cl_uint i = 0, count = 4096; i < 2; i++, count *= 2)
        launch(queues[i], new_kernel("touch", untouched_buffer(count), count), gate, NULL);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queues[0]) | clFinish(queues[1]));
    launch(queues[0], new_kernel("spin", scratch, MILLISECOND_ROUNDS), NULL, NULL);
    CHECK(clFinish(queues[0]));
    puts("ran");
}

/* The first of three kernels waits for the event of one that is launched later. The other two then
 * spin until both run. */
static void tangle(void)
{
    cl_command_queue queues[] = {new_queue(0), new_queue(0)};
    cl_kernel spin = new_kernel("spin", scratch, 1);
    cl_event gate = clCreateUserEvent(context, NULL);
    launch(queues[0], spin, gate, NULL);
    launch(queues[1], spin, NULL, NULL);
    CHECK(clFinish(queues[1]));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    cl_mem flags = untouched_buffer(1);
    for (int i = 0; i < 2; i++) {
        launch(queues[i], new_kernel("meet", flags, i), NULL, NULL);
        CHECK(clFlush(queues[i]));
    }
    CHECK(clFinish(queues[0]) | clFinish(queues[1]));
    puts("met");
}

/* In an out-of-order queue, the host waits for a kernel while an earlier one waits for the host.
 * Then it waits for one on another queue, while a barrier holds back a third. */
static void overtake(void)
{
    cl_command_queue queue = new_queue(unordered), other = new_queue(0);
    cl_kernel kernel = new_kernel("spin", scratch, 1);
    cl_event gate = clCreateUserEvent(context, NULL), later;
    alarm(60);
    launch(queue, kernel, gate, NULL);
    launch(queue, kernel, NULL, &later);
    CHECK(clWaitForEvents(1, &later));
    CHECK(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
    launch(queue, kernel, NULL, NULL);
    launch(other, kernel, NULL, NULL);
    CHECK(clFinish(other));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
}

/* The first kernel fails with its event. The second then runs, and a program follows this one. */
static void fail(void)
{
    cl_kernel kernel = new_kernel("spin", scratch, 1);
    cl_event gate = clCreateUserEvent(context, NULL), event;
    launch(new_queue(0), kernel, gate, &event);
    CHECK(clSetUserEventStatus(gate, -1));
    printf("%d\n", clWaitForEvents(1, &event));
    fflush(stdout);
    cl_command_queue queue = new_queue(0);
    launch(queue, kernel, NULL, NULL);
    CHECK(clFinish(queue));
    execl("/proc/self/exe", "opencl", "pages", NULL);
}

static cl_int (*true_times)(cl_event, cl_profiling_info, size_t, void *, size_t *);
static _Atomic int kernels_run;

/* A clock that is a year ahead and 0.2% fast. Three kernels get nonsense besides. */
static cl_int bent_times(cl_event event, cl_profiling_info name, size_t room, void *ret,
                         size_t *size)
{
    cl_int status = true_times(event, name, room, ret, size);
    cl_ulong *time = ret;
    *time += *time / 500 + 31536000000000000;
    if (kernels_run == 3 || (kernels_run == 5 && name == CL_PROFILING_COMMAND_QUEUED))
        *time = 0;
    if (kernels_run == 4 && name == CL_PROFILING_COMMAND_END)
        *time -= 1000000000;
    return status;
}

/* Changes the runtime's own table, below every layer. Prints when each kernel began on the
 * runtime's true clock, and bounds on how far ours is ahead of CLOCK_MONOTONIC_RAW. */
static void bent(void)
{
    cl_icd_dispatch *table = *(cl_icd_dispatch **)platform;
    char *page =
        (char *)&table->clGetEventProfilingInfo - (size_t)&table->clGetEventProfilingInfo % PAGE;
    mprotect(page, PAGE, PROT_READ | PROT_WRITE);
    true_times = table->clGetEventProfilingInfo;
    table->clGetEventProfilingInfo = bent_times;
    cl_command_queue queue = new_queue(profiled);
    cl_kernel kernel = new_kernel("spin", scratch, 1000);
    for (; kernels_run < 100; kernels_run++) {
        cl_event event;
        cl_ulong begin;
        launch(queue, kernel, NULL, &event);
        CHECK(clFinish(queue));
        CHECK(true_times(event, CL_PROFILING_COMMAND_START, 8, &begin, NULL));
        struct timespec raw;
        long before = now_ns();
        clock_gettime(CLOCK_MONOTONIC_RAW, &raw);
        long raw_ns = raw.tv_sec * 1000000000L + raw.tv_nsec, after = now_ns();
        printf("%lu %ld %ld\n", begin, before - raw_ns, after - raw_ns);
        usleep(3000);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"timeline", timeline}, {"introspect", introspect},
        {"flood", flood},       {"overflow", overflow},
        {"crowd", crowd},       {"die", die},
        {"pages", pages},       {"tangle", tangle},
        {"bent", bent},         {"fail", fail},
        {"naps", naps},         {"reuse", reuse},
        {"overtake", overtake},
    };
    /* Names whatever layers there are once more, for the program that follows. */
    if (argc > 2 && !strcmp(argv[1], "twice")) {
        setenv("OPENCL_LAYERS", getenv("OPENCL_LAYERS"), 1); // NOLINT: it is set
        execv(argv[0], argv + 1);
    }
    argument = argc > 2 ? argv[2] : argument;
    for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) != 0)
            continue;
        set_up();
        scenarios[i].run();
        return 0;
    }
    return 2;
}
