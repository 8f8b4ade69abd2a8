/* What /proc tells of one process's use of the machine. */
#pragma once

#include "base/vec.h"
#include "counter/figure.h"
#include "os/proc.h"

/* Those in the totals of a process, if this user may see them all. */
#define PROCESS_FIGURES                                                                            \
    (FIGURE_RANGE(FIGURE_CPU_TIME, FIGURE_KERNEL_TIME) |                                           \
     FIGURE_RANGE(FIGURE_PAGE_FAULTS, FIGURE_MEMORY))

struct thread_use {
    int64_t cpu_ns, waited_ns, switches;
};

struct process_use {
    uint32_t pid, parent;
    /* In ticks since boot. It tells a process from a later one with the same number. */
    int64_t start;
    bool is_zombie, has_threads;
    /* A thread has gone, and with it what it did after its last look. */
    bool has_lost_thread;
    /* Its children's totals are then not added to its own when they end. */
    bool ignores_children;
    /* A helper that was cloned without a signal for its end. */
    bool is_silent;
    /* Of all its threads, past and present, and of the children that it has waited for. */
    struct figures totals;
    /* Without the children; -1 before the first look. */
    int64_t own_cpu_ns;
    /* For sysfile_reread(). The I/O of a zombie can be read, but no longer opened. */
    int stat_fd, io_fd;
    VEC(struct known_thread) threads;
};

struct process_use process_use_init(uint32_t pid);
void process_use_deinit(struct process_use *process);

enum process_change {
    PROCESS_IDLE,
    PROCESS_HAS_RUN,
    PROCESS_GONE,
};

/* Brings all but the threads up to date. */
enum process_change process_use_update(struct process_use *process);

/* Brings the threads up to date, and adds their increases to `sum`, whose `switches` are left alone
 * if they are below 0. `ret_children`, unless NULL, gets those of the threads that have run. */
MUST_USE struct error *process_use_update_threads(struct process_use *process,
                                                  struct thread_use *sum, id_list *ret_children);
