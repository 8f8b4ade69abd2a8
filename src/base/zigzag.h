/* Maps 0, -1, 1, -2, ... to 0, 1, 2, 3, ..., so that numbers near 0 make short varints. */
#pragma once

#include <stdint.h>

static inline uint64_t zigzag(uint64_t number)
{
    return number << 1 ^ -(number >> 63);
}

static inline uint64_t unzigzag(uint64_t stored)
{
    return stored >> 1 ^ -(stored & 1);
}
