/* Turns the changes of the live heap into samples, and finds its peak.
 *
 * A program can allocate far faster than samples can be written. So the changes within a short
 * window are summed by where they come from, and dated at the window's start: a block that lives
 * and dies there adds to the allocations alone. A window in which the heap reaches a new peak is
 * cut in two at that moment, so the samples up to then add up to exactly the peak. */
#pragma once

#include "base/intern.h"
#include "model/heap.h"
#include "record/scribe.h"

/* In the scribe's ids. */
struct heap_origin {
    uint32_t stack, thread, labels;
};

/* What one sampled block stands for, or several of one origin and birth. */
struct heap_lot {
    int64_t count, bytes;
    /* The start of the window in which it was allocated. */
    int64_t birth_ns;
    uint32_t origin;
};

enum heap_move {
    /* Sets the lot's birth. */
    MOVE_ALLOCATE,
    MOVE_FREE,
    /* Undoes a free. */
    MOVE_RESTORE,
    /* Its process has ended. It leaves the live heap until the recording's end, and then comes back
     * as a leak. */
    MOVE_ABANDON,
    /* An allocation whose end will not be heard of. It never enters the live heap. */
    MOVE_PASS,
};

struct heap_entry {
    struct heap_lot lot;
    enum heap_move move;
};

struct heap_sum {
    /* The change of the live heap. */
    struct heap_lot live;
    int64_t allocated_count, allocated_bytes;
};

/* A zeroed one is empty. */
struct heap_journal {
    struct scribe *scribe;
    struct heap_peak peak;

    /* Private. */
    uint32_t value_types[4];
    struct intern_table origins;
    int64_t live_bytes, window_ns;
    VEC(struct heap_entry) entries;
    /* How many of the entries lead up to a new peak. */
    size_t peak_entries;
    VEC(struct heap_sum) sums;
    /* A guess at the index of a sum, by its origin and birth. */
    uint32_t sum_by_hash[1 << 15];
    VEC(struct heap_lot) leaks;
};

/* Declares the values. */
MUST_USE struct error *heap_journal_start(struct heap_journal *journal, struct scribe *scribe);
void heap_journal_deinit(struct heap_journal *journal);

MUST_USE struct error *heap_journal_origin(struct heap_journal *journal, struct heap_origin origin,
                                           uint32_t *ret);

MUST_USE struct error *heap_journal_add(struct heap_journal *journal, int64_t time_ns,
                                        enum heap_move move, struct heap_lot *lot);

/* Gives the scribe all that has been added. */
MUST_USE struct error *heap_journal_flush(struct heap_journal *journal);

/* The same at the recording's end, with the leaks. */
MUST_USE struct error *heap_journal_finish(struct heap_journal *journal, int64_t end_ns);
