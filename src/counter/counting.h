/* Counts for one target, interval by interval: the figures that can always be had, and the events
 * that are asked for. Create, want, start, then step. Not thread-safe. */
#pragma once

#include "counter/demand.h"
#include "counter/sampled.h"
#include "counter/target.h"
#include "model/run_info.h"

#define DEFAULT_COUNTING_INTERVAL_NS INT64_C(1000000000)
#define MIN_COUNTING_INTERVAL_NS INT64_C(10000000)

struct counting_settings {
    enum target_kind target;
    /* For TARGET_CGROUP: a folder, or a path from the root of the hierarchy. */
    const char *cgroup;
    enum counting_split split;
    /* 0 for the default. */
    int64_t interval_ns;
};

struct counting;

MUST_USE struct error *counting_create(const struct counting_settings *settings,
                                       struct counting **ret);
void counting_destroy(struct counting *counting);
DEFINE_CLEANUP(struct counting *, counting_destroy)

/* The machine's constants from the start; later also what is missing and why, and warnings. */
const struct run_info *counting_facts(const struct counting *counting);

/* Has the sampled events keep their counters, and packs the groups into those that are left. It
 * comes before any event is asked for. */
MUST_USE struct error *counting_leave_room(struct counting *counting,
                                           struct sampled_events *sampled);

/* Makes the names of an event file known. */
MUST_USE struct error *counting_load_events(struct counting *counting, const char *path);

/* Whether this user can count it here. `encoding` may be NULL. */
bool counting_has(struct counting *counting, const char *name, const char *encoding);

/* Asks for the counters of one ratio. One that cannot be had is no error, and gets a fact. Earlier
 * calls get their turn first when the counters have to be shared. */
MUST_USE struct error *counting_want(struct counting *counting, const struct counter_need *needs,
                                     size_t count);

/* `pids` is the command, a child that has yet to exec, or the processes to follow with their
 * descendants. It is ignored for a cgroup and the system. */
MUST_USE struct error *counting_start(struct counting *counting, const id_list *pids);

/* When counting_step() has something to do. */
int64_t counting_due_ns(const struct counting *counting);

/* `*ret` holds the readings of an interval if one has ended, as one does when `last`; else it is
 * empty. It is valid until the next call. */
MUST_USE struct error *counting_step(struct counting *counting, bool last,
                                     const struct readings **ret);

/* To be called for each child of ours that has ended, before it is waited for. */
void counting_child_ended(void *counting, uint32_t pid);

/* Says that a process may have ended, so that the next step looks. */
void counting_look_soon(struct counting *counting);

/* Whether all that was followed has ended, or the cgroup has been removed, as of the last step. */
bool counting_target_is_gone(const struct counting *counting);
