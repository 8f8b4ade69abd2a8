/* Accounts for the whole life of every thread, as running, runnable or blocked (docs/wall-time.md).
 *
 * Two things are needed: when a thread was in which state, and where. The first comes from the
 * bpf engine, from perf's switch records, or else from the scheduler's sums in /proc. The second is
 * sampled: by the CPU sampler for a thread that is awake, and for one that sleeps by the bpf engine
 * or by looks through /proc. */
#pragma once

#include "record/annotations.h"
#include "record/ledger.h"

struct wall;

/* Fails where the kernel keeps no sums. */
MUST_USE struct error *wall_check(void);

/* What will come for every thread. */
enum wall_source {
    WALL_SUMS,
    WALL_SWITCHES,
    WALL_TIMELINES,
};

/* A timer is added to the epoll set `wakeups`, for the next look. `ledger` and `annotations` must
 * outlive the wall. */
MUST_USE struct error *wall_create(struct ledger *ledger, struct annotations *annotations,
                                   enum wall_source source, int wakeups, struct wall **ret);
void wall_destroy(struct wall *wall);
DEFINE_CLEANUP(struct wall *, wall_destroy)

/* Takes any event, before the tracker does. */
MUST_USE struct error *wall_take(struct wall *wall, const struct event *event);

/* Takes the place of scribe_fill_slot() for a sample that stands for `cpu_ns`, and gives the slot.
 */
MUST_USE struct error *wall_take_sample(struct wall *wall, const struct event *event,
                                        int64_t cpu_ns, const struct raw_stack *stack,
                                        uint32_t *ret_slot);

/* True once after the copy of a wait's stack was cut where its source could copy more. */
bool wall_wants_more_stack(struct wall *wall);

/* The event's thread enters a new phase: no wait to come gets a stack that it has had so far,
 * unless a look finds it there again. */
MUST_USE struct error *wall_forget_waits(struct wall *wall, const struct event *event);

/* Adds the label of a state to a set of the scribe's. */
MUST_USE struct error *wall_add_state(struct wall *wall, enum thread_state state, uint32_t *labels);

/* Looks at the threads, if that is due. Events up to `drained_ns` have been taken. */
MUST_USE struct error *wall_step(struct wall *wall, int64_t drained_ns);

/* Records all that is left, up to `end_ns`, and warns of what is missing. */
MUST_USE struct error *wall_finish(struct wall *wall, int64_t end_ns);
