/* What the preloaded library and the recorder share about allocations. */
#pragma once

#include "wire/channel.h"

enum {
    /* An allocation takes up its size plus this on the line of bytes that is sampled, so that an
     * empty one has a chance too. */
    HEAP_SIZE_BIAS = 1,
    /* At most one sample in 2^this is kept under a storm. */
    MAX_HEAP_WIDENING = 30,
    CLASS_NAME_BYTES = 128,
};

/* What became of a block. */
enum heap_change {
    HEAP_FREED,
    /* It is being reallocated, and counts as freed unless the thread goes on with HEAP_STAYED. */
    HEAP_LEAVING,
    HEAP_STAYED,
};

struct heap_block {
    uint64_t address, size;
    /* Beyond its chance by size, it had one in 2^this of being kept. */
    uint64_t widening;
};

/* An interpreter's object. Its address is 0, since its end is not followed. */
struct heap_object {
    struct heap_block block;
    char class_name[CLASS_NAME_BYTES];
};

/* RECORD_ALLOCATION. Return addresses follow, from the leaf outwards; none if the process
 * has sent this stack before. RECORD_ALLOCATION_SNAPSHOT is instead a copy of the stack, with a
 * struct heap_block or a struct heap_object as its payload. */
struct allocation_record {
    struct record_header header;
    struct heap_block block;
    char thread_name[NAME_BYTES];
    uint64_t fingerprint;
};

/* RECORD_FREE. The change is in the top byte, which no address uses. */
struct free_record {
    struct record_header header;
    uint64_t address : 56, change : 8;
};

/* At each of the first three, a process has no sampled blocks and has sent no stacks. */
enum heap_stage {
    HEAP_FORKED,
    HEAP_EXECUTED,
    /* Either, but the executable has a malloc() of its own, which comes before ours. */
    HEAP_UNHOOKED,
    HEAP_EXITING,
};

/* RECORD_HEAP_STAGE. */
struct heap_stage_record {
    struct record_header header;
    uint64_t stage;
};
