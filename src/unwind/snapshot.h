/* What every source yields: a thread's registers, and a copy of the stack that it was using. */
#pragma once

#include <string.h>

#include "wire/registers.h"

struct stack_copy {
    uint64_t address, size;
    const uint8_t *bytes;
};

struct snapshot {
    struct registers registers;
    /* The second is used where a signal handler runs on a stack of its own. */
    struct stack_copy stacks[2];
};

/* False if the word was not copied. */
static inline bool snapshot_read(const struct snapshot *snapshot, uint64_t address, uint64_t *ret)
{
    for (const struct stack_copy *copy = snapshot->stacks; copy < snapshot->stacks + 2; copy++) {
        uint64_t offset = address - copy->address;
        if (offset < copy->size && copy->size - offset >= sizeof(*ret)) {
            memcpy(ret, copy->bytes + offset, sizeof(*ret));
            return true;
        }
    }
    return false;
}
