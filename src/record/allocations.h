/* `record --alloc`: weighs the sampled allocations of every process, and follows their frees.
 * target/heap_choice.h says how they are chosen. */
#pragma once

#include "record/collector.h"

struct allocations;

/* `hooks` is the engine that serves the preloaded library, or NULL. It and the collector, whose
 * ledger has its scribe, must outlive the result. */
MUST_USE struct error *allocations_create(struct collector *collector, struct engine *hooks,
                                          uint64_t spacing, struct allocations **ret);
void allocations_destroy(struct allocations *allocations);
DEFINE_CLEANUP(struct allocations *, allocations_destroy)

/* Takes any event, after the tracker. */
MUST_USE struct error *allocations_take(struct allocations *allocations,
                                        struct tracked_process *process, const struct event *event);

/* Warns, once for each obstacle, of a program that the library does not reach. */
MUST_USE struct error *allocations_note_obstacle(struct allocations *allocations, const char *name,
                                                 enum obstacle obstacle);

/* After each drain, which has taken all up to `time_ns`. */
MUST_USE struct error *allocations_step(struct allocations *allocations, int64_t time_ns);

/* After the last drain. */
MUST_USE struct error *allocations_finish(struct allocations *allocations, int64_t end_ns);
