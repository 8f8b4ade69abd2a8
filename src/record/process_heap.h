/* The sampled blocks that one program still holds. Each change is entered in a journal. */
#pragma once

#include "record/heap_journal.h"

struct moving_block {
    uint64_t address;
    struct heap_lot lot;
};

/* A zeroed one is empty. */
struct process_heap {
    uint32_t pid;
    /* When it was first seen to have ended, or 0. */
    int64_t ended_ns;
    bool was_missing;
    /* What little is seen of it would mislead. */
    bool is_unhooked;
    /* From a fingerprint to the scribe's id of the stack. */
    struct map stacks;

    /* Private. */
    struct map by_address;
    /* An unused one has the count 0, and as its origin the next such one's index plus 1. */
    VEC(struct heap_lot) lots;
    uint32_t first_unused;
    /* For each thread, the block that it last gave to realloc(). */
    struct map moving_by_tid;
    VEC(struct moving_block) moving;
};

void process_heap_deinit(struct process_heap *heap);

static inline size_t process_heap_size(const struct process_heap *heap)
{
    return heap->by_address.count;
}

/* For an EVENT_ALLOCATION, which `lot` stands for. */
MUST_USE struct error *process_heap_allocate(struct process_heap *heap,
                                             struct heap_journal *journal,
                                             const struct event *event, struct heap_lot lot);

/* For an EVENT_FREE. A block that is not known, as one from before a fork, is passed over. */
MUST_USE struct error *process_heap_free(struct process_heap *heap, struct heap_journal *journal,
                                         const struct event *event);

/* Enters every block with `move`, and forgets it. The stacks stay known. */
MUST_USE struct error *process_heap_empty(struct process_heap *heap, struct heap_journal *journal,
                                          int64_t time_ns, enum heap_move move);
