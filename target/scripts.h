/* Walks the frames of an interpreter at the moment of a record, by the plan that the recorder has
 * shared. All of it is safe in a signal handler. */
#pragma once

#include "library.h"

/* The most that scripts_walk() may write; 0 while the process has no plan. */
size_t scripts_room(void);

struct walk_cost {
    size_t bytes;
    /* An estimate from the system calls, since a clock would count a preemption too. */
    int64_t time_ns;
};

/* Writes a walk of the calling thread as walk/walk.h describes it. */
struct walk_cost scripts_walk(uint32_t tid, uint64_t thread_pointer, uint64_t reserved_register,
                              void *ret);
