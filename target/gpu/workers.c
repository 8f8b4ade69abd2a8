/* The counters of a CPU device: a group of perf events on each thread that the runtime starts. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "gpu/core.h"

/* Linux has it from 5.14 on, and glibc from 2.35. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
    /* Of each lane; see prepare_lanes(). */
    PREPARED_LANE_BYTES = 1 << 20,
    PREPARED_STACK_BYTES = 32 << 10,
};

/* It stays after its thread has ended, and then holds the final counts. */
struct worker {
    struct worker *next;
    uint32_t pid;
    /* The group's leader, and the kernel's id for it; or else -errno. */
    int fd;
    uint64_t id;
};

static struct worker *_Atomic workers;
static _Thread_local struct worker *own;
static _Thread_local bool is_started_by_runtime, is_counted;

/* The program gets the numbers that it would get without us. */
static long move_out_of_the_way(long fd)
{
    struct rlimit limit = {0};
    raw_syscall(SYS_getrlimit, RLIMIT_NOFILE, &limit);
    long floor = limit.rlim_cur < 2048 ? (long)limit.rlim_cur / 2 : 1024;
    long moved = raw_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, floor);
    raw_syscall(SYS_close, fd);
    return moved;
}

static long open_event(struct gpu_perf_event event, long leader)
{
    struct perf_event_attr attr = gpu_perf_attr(event, leader < 0);
    long fd = raw_syscall(SYS_perf_event_open, &attr, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? fd : move_out_of_the_way(fd);
}

/* Returns the leader, or -errno. */
static long open_group(uint32_t count)
{
    long fds[MAX_GPU_COUNTERS] = {-1};
    for (uint32_t opened = 0; opened < count; opened++) {
        long fd = fds[opened] = open_event(library.channel->gpu.counters[opened], fds[0]);
        if (fd >= 0)
            continue;
        while (opened--)
            raw_syscall(SYS_close, fds[opened]);
        return fd;
    }
    return fds[0];
}

/* A sample that interrupts a kernel is written to a lane by the worker, whose page faults are the
 * kernel's. */
static void prepare_lanes(void)
{
    static _Atomic uint32_t prepared_in;
    if (atomic_exchange(&prepared_in, library.pid) == library.pid)
        return;
    for (uint32_t lane = 0; lane < library.lane_count; lane++)
        raw_syscall(SYS_madvise, lane_data(library.channel, lane), PREPARED_LANE_BYTES,
                    MADV_POPULATE_WRITE);
}

/* The same goes for the frame of its signal. */
static void prepare_signal_stack(void)
{
    stack_t stack = {0};
    raw_syscall(SYS_sigaltstack, NULL, &stack);
    if (stack.ss_size >= PREPARED_STACK_BYTES)
        raw_syscall(SYS_madvise, (char *)stack.ss_sp + stack.ss_size - PREPARED_STACK_BYTES,
                    PREPARED_STACK_BYTES, MADV_POPULATE_WRITE);
}

static void enlist(void)
{
    KEEP_ERRNO;
    uint32_t count = gpu_counter_count();
    struct worker *worker = count ? calloc(1, sizeof(*worker)) : NULL;
    if (!worker)
        return;
    prepare_lanes();
    prepare_signal_stack();
    worker->pid = library.pid;
    worker->fd = (int)open_group(count);
    raw_syscall(SYS_ioctl, worker->fd, PERF_EVENT_IOC_ID, &worker->id);
    while (!atomic_compare_exchange_weak(&workers, &worker->next, worker))
        continue;
    own = worker;
}

/* The program may have closed the descriptor, and opened a file of its own there. */
static bool is_intact(const struct worker *worker)
{
    uint64_t id = 0;
    return !raw_syscall(SYS_ioctl, worker->fd, PERF_EVENT_IOC_ID, &id) && id == worker->id;
}

static void set_counted(bool counted)
{
    if (counted && (!own || own->pid != library.pid))
        enlist();
    is_counted = counted;
    if (own && is_intact(own))
        raw_syscall(SYS_ioctl, own->fd, counted ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
                    0);
}

void gpu_worker_start(void)
{
    gpu_runtime_depth = 1;
    is_started_by_runtime = true;
    set_counted(true);
}

void gpu_lend_thread(bool lent)
{
    if (!is_started_by_runtime && gpu_counter_count())
        set_counted(lent);
}

/* Returns 0 or an errno. */
static int add_counts(const struct worker *worker, struct raw_gpu_reading *sum)
{
    if (worker->fd < 0)
        return -worker->fd;
    if (!is_intact(worker))
        return EBADF;
    struct {
        uint64_t count;
        struct raw_gpu_reading reading;
    } group = {0};
    long size = raw_syscall(SYS_read, worker->fd, &group, sizeof(group));
    if (size <= 0)
        return size ? (int)-size : ENODATA;
    sum->enabled_ns += group.reading.enabled_ns;
    sum->running_ns += group.reading.running_ns;
    for (uint64_t i = 0; i < group.count; i++)
        sum->values[i] += group.reading.values[i];
    return 0;
}

static bool read_workers(bool is_start, struct raw_gpu_reading *ret)
{
    /* A runtime that is the CPU tells of a start on the thread that makes it. */
    if (is_start && !is_counted) {
        gpu_report_problem(GPU_PROBLEM_NO_WORKERS, 0);
        return false;
    }
    *ret = (struct raw_gpu_reading){0};
    /* Those of a forked child's parent come last. */
    for (const struct worker *worker = workers; worker && worker->pid == library.pid;
         worker = worker->next) {
        int errnum = add_counts(worker, ret);
        if (errnum) {
            gpu_report_problem(GPU_PROBLEM_COUNTER_FAILED, errnum);
            return false;
        }
    }
    return true;
}

const struct gpu_counters gpu_worker_counters = {read_workers};
