/* Takes the `timer` engine's samples off the kernel's tick, for threads that are in step with it.
 *
 * A CPU timer fires only on a tick. A thread that times its work by the clock is therefore always
 * caught at the same point, and one that the scheduler runs between ticks is hardly caught at all.
 * A signal on another clock would cut system calls short. So where perf is allowed, such a thread
 * gets a perf event of its own, at a slightly different rate. That event's samples stand for the
 * thread's time in user code. The timer's are kept only for what perf cannot see (the kernel, a
 * deep stack, another stack), and weigh what perf's have left over.
 *
 * An interpreter's frames must be walked in the thread. There the event only raises our signal, and
 * does so only while the thread is in user code. */
#pragma once

#include "source/perf_ring.h"
#include "track/event.h"

enum {
    MAX_PACED_THREADS = 16
};

struct paced_thread {
    uint32_t pid, tid;
    char name[NAME_BYTES];
    uint64_t stack_end;
    int64_t since_ns, last_seen_ns;
    /* CPU time that the timer has measured and no sample has been given. */
    int64_t owed_ns;
    /* Its event raises the signal; else -1. The ring has the descriptor. */
    int signalling_fd;
    unsigned signals;
    bool seen_by_perf, ended;
};

struct pacer {
    /* Takes the timer's events, and passes them on to `next`. */
    struct event_sink sink;
    struct event_sink *next;

    /* Private. Each thread has the ring of the same index. */
    bool enabled;
    struct perf_event_attr attr;
    struct paced_thread threads[MAX_PACED_THREADS];
    struct perf_rings rings;
};

/* Unless `enabled`, it passes everything on as it is. */
void pacer_init(struct pacer *pacer, bool enabled, int64_t interval_ns);
void pacer_deinit(struct pacer *pacer);

/* A drain: collect, deliver each record in its turn among the timer's, release. */
MUST_USE struct error *pacer_collect(struct pacer *pacer, int64_t until_ns, pending_records *ret);
MUST_USE struct error *pacer_deliver(struct pacer *pacer, const struct pending_record *record);
void pacer_release(struct pacer *pacer, int64_t until_ns);
