/* What /proc tells of how a thread is scheduled. None of it wakes or stops the thread. */
#pragma once

#include "os/proc.h"

struct task {
    uint32_t pid, tid;
};

struct task_times {
    /* On a CPU, and waiting for one. For a thread that is doing either, they lag behind. */
    int64_t run_ns, wait_ns;
    /* How often it has been given a CPU. */
    uint64_t runs;
};

/* Returns a descriptor for task_read_times(), or -1. */
int task_open_times(struct task task);
/* False if the thread is gone. */
bool task_read_times(int fd, struct task_times *ret);

enum task_activity {
    TASK_GONE,
    /* Running or runnable. */
    TASK_AWAKE,
    TASK_ASLEEP,
    /* Asleep, in a process whose memory we may not read. */
    TASK_ASLEEP_HIDDEN,
};

struct task_wait {
    /* The stack pointer, the next instruction, and the system call's arguments. */
    struct registers registers;
    /* -1 outside a system call, as in a page fault or a stop. */
    long syscall;
};

/* `ret` is filled for TASK_ASLEEP. */
enum task_activity task_read_wait(struct task task, struct task_wait *ret);

/* Reads up to the first byte that is not mapped, and returns how many it has read. */
size_t task_read_memory(struct task task, uint64_t address, size_t size, void *ret);

/* How often the thread has gone to sleep; -1 if it is gone. */
int64_t task_count_sleeps(struct task task);

/* Leaves `ret` as it is if the thread is gone. */
void task_read_name(struct task task, char ret[NAME_BYTES]);

/* Such as "read", or "syscall_999" in `room` for one that is newer than this build. */
const char *syscall_name(long number, char room[32]);
