#include "records.h"

#include <dlfcn.h>
#include <sys/resource.h>

/* Threads of this process that may be touching a lane. */
static atomic_uint writers;

/* libc's needs no system call. This name of it is one that no sanitizer replaces. */
static int (*libc_clock_gettime)(clockid_t clock, struct timespec *ret);

void records_start(void)
{
    libc_clock_gettime = dlsym(RTLD_NEXT, "__clock_gettime");
}

/* The recorder knows it as OWN_CLOCK_FUNCTION. */
__attribute__((noinline)) int64_t records_now_ns(void)
{
    struct timespec now;
    if (!libc_clock_gettime || libc_clock_gettime(CLOCK_MONOTONIC, &now))
        return read_clock(CLOCK_MONOTONIC);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static uint32_t after(uint32_t lane)
{
    return lane + 1 < library.lane_count ? lane + 1 : 0;
}

bool record_reserve(enum record_kind kind, uint32_t pid, uint32_t tid, size_t size,
                    struct reservation *ret)
{
    struct channel *channel = library.channel;
    writers++;
    uint32_t lane = tid % library.lane_count;
    for (uint32_t left = library.lane_count; left && !library.stopped; left--, lane = after(lane)) {
        uint64_t state = atomic_load_explicit(&channel->lanes[lane].state, memory_order_relaxed);
        uint32_t offset = lane_committed(state);
        if (lane_owner(state) || offset + padded(size) > LANE_BYTES ||
            !atomic_compare_exchange_strong(&channel->lanes[lane].state, &state,
                                            lane_state(tid, offset)))
            continue;
        *ret = (struct reservation){(void *)(lane_data(channel, lane) + offset), lane, offset};
        /* The time is read under the lock, so that a lane is in order. */
        *ret->header = (struct record_header){0, kind, pid, tid, records_now_ns()};
        return true;
    }
    writers--;
    return false;
}

void record_commit(const struct reservation *reservation, size_t size)
{
    reservation->header->size = padded(size);
    atomic_store_explicit(&library.channel->lanes[reservation->lane].state,
                          lane_state(0, reservation->offset + padded(size)), memory_order_release);
    writers--;
}

uint32_t records_full_lanes(uint32_t tid)
{
    uint32_t full = 0;
    for (uint32_t lane = tid % library.lane_count; full < library.lane_count;
         full++, lane = after(lane)) {
        uint64_t state =
            atomic_load_explicit(&library.channel->lanes[lane].state, memory_order_relaxed);
        if (lane_committed(state) < LANE_BYTES - LANE_BYTES / 8)
            break;
    }
    return full;
}

void records_forget_writers(void)
{
    writers = 0;
}

void records_unmap_lanes(void)
{
    static atomic_flag unmapped;
    if (!library.stopped || atomic_flag_test_and_set(&unmapped))
        return;
    for (int tries = 0; writers && tries < 1000; tries++)
        raw_syscall(SYS_nanosleep, (&(struct timespec){0, 100000}), NULL);
    if (!writers)
        raw_syscall(SYS_munmap, library.channel->data, (size_t)library.lane_count * LANE_BYTES);
}

void report_process(enum record_kind kind, uint32_t pid, struct process_record record)
{
    if (library.hooks_only && !record.obstacle)
        return;
    kind = library.hooks_only ? RECORD_OBSTACLE : kind;
    struct reservation reservation;
    if (!library_active() ||
        !record_reserve(kind, pid, raw_syscall(SYS_gettid), sizeof(record), &reservation))
        return;
    record.header = *reservation.header;
    copy_bytes(reservation.header, &record, sizeof(record));
    record_commit(&reservation, sizeof(record));
}

void report_heap_stage(uint32_t pid, enum heap_stage stage)
{
    struct reservation reservation;
    if (!pid || !library.heap_spacing ||
        !record_reserve(RECORD_HEAP_STAGE, pid, raw_syscall(SYS_gettid),
                        sizeof(struct heap_stage_record), &reservation))
        return;
    ((struct heap_stage_record *)reservation.header)->stage = stage;
    record_commit(&reservation, sizeof(struct heap_stage_record));
}

void report_thread(enum record_kind kind, uint32_t pid)
{
    struct reservation reservation;
    if (!pid || !library_active() || !library.channel->follows_threads ||
        !record_reserve(kind, pid, raw_syscall(SYS_gettid), sizeof(struct thread_record),
                        &reservation))
        return;
    struct thread_record *record = (struct thread_record *)reservation.header;
    struct rusage usage = {0};
    raw_syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
    record->cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
    record->sleeps = usage.ru_nvcsw;
    read_task_name(record->name);
    record_commit(&reservation, sizeof(*record));
}

void report_cpu(void)
{
    uint32_t pid = library.hooks_only ? 0 : library_caller();
    report_thread(RECORD_THREAD_SUMS, pid);
    if (pid)
        report_process(RECORD_CPU, pid,
                       (struct process_record){.parent_pid = raw_syscall(SYS_getppid),
                                               .cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID)});
}
