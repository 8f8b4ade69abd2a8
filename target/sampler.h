/* A timer on each thread's CPU clock, and the handler that takes a sample when it fires.
 *
 * The kernel raises such a timer's signal on the way back to user code, so it never cuts a system
 * call short. The signal is the one that glibc keeps for cancelling threads: a program cannot
 * block, catch, ignore or wait for it through libc, so it keeps every other signal to itself. */
#pragma once

#include "stack.h"

#define SAMPLE_SIGNAL_BIT (UINT64_C(1) << (SAMPLE_SIGNAL - 1))

/* By this thread, since its last sample. */
extern _Thread_local unsigned clock_reads;

/* Installs the handler, and starts the main thread. */
void sampler_start_process(void);

/* For a new thread, which takes `signal_stack` over. */
void sampler_start_thread(struct stack_bounds bounds, void *signal_stack);

/* A child of fork() has none of its parent's timers. */
void sampler_forget_timer(void);
void sampler_start_in_child(void);
void sampler_start_in_vfork_child(uint32_t pid);

/* Stops or restarts the calling thread's timer. `pid` is the caller's. */
void sampler_pause(uint32_t pid);
void sampler_resume(uint32_t pid);

/* Puts our handler back if another has been installed; that one then gets what is not a sample. */
void sampler_reclaim_signal(void);

/* Stands in for rt_sigaction on our signal. False if we have no handler. */
bool sampler_exchange_action(const struct kernel_sigaction *wanted,
                             struct kernel_sigaction *ret_old);

struct thread_facts {
    uint32_t tid;
    /* NAME_BYTES long, and the thread's own. */
    const char *name;
    struct stack_bounds bounds;
};

/* Of the calling thread, which may be one that libc has started by itself. */
void sampler_describe_thread(struct thread_facts *ret);
