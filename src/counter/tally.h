/* Sums what a changing set of processes uses, from /proc alone.
 *
 * A process's totals take in those of each child that it waits for. So the sum over the living
 * covers even children that were never seen, provided that what was counted of a child is taken
 * off again when it goes. Waits and switches are kept only for each thread, and go with it. */
#pragma once

#include "base/map.h"
#include "counter/process.h"
#include "counter/target.h"

/* Set `kind` and zero the rest. */
struct tally {
    enum target_kind kind;
    VEC(struct member) members;
    /* From a pid to its index. */
    struct map indices;
    /* For a command: the children that we had before it. */
    id_list strangers;
    /* As the `start` of a process; 0 before the first look. */
    int64_t start;
    struct figures sum;
    uint64_t hidden;
    /* The threads' increases, of which `cpu_ns` tells how much of the whole they cover. */
    struct thread_use threads;
    /* From wait4(), for a command. */
    int64_t final_switches;
    /* The highest level that was seen or that wait4() gave, and the latest above 0. */
    int64_t peak_memory, last_memory;
    bool any_alive;
    /* A thread has gone, and with it what it did after its last look. */
    bool has_lost_thread;
};

void tally_deinit(struct tally *tally);

/* For a tree, `pids` are its roots at the first look and ignored later; otherwise they are all the
 * members. What has been used before the first look does not count. */
MUST_USE struct error *tally_look(struct tally *tally, const id_list *pids, bool with_switches);

/* Takes the last figures of a child of ours that has ended and not been waited for. */
MUST_USE struct error *tally_settle(struct tally *tally, uint32_t pid);

void tally_offer(const struct tally *tally, struct figures *figures);
