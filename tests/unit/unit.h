/* What every unit test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/error.h"

#define assert_ok(expression)                                                                      \
    do {                                                                                           \
        struct error *unexpected = (expression);                                                   \
        if (unexpected) {                                                                          \
            fail_msg("%s: %s", #expression, unexpected->message);                                  \
            abort(); /* Not reached, which the static analyser cannot know. */                     \
        }                                                                                          \
    } while (0)

/* A seeded generator (xorshift64), so that a failure repeats. */
static inline uint64_t next_random(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state;
}
