/* Regular expressions (POSIX, extended) over the names of functions. */
#pragma once

#include <regex.h>

#include "base/buffer.h"
#include "model/profile.h"

/* A zeroed one matches nothing. */
struct pattern {
    VEC(regex_t *) alternatives;
    /* By function: 0 until it has been tried, then 1 for no and 2 for yes. */
    VEC(uint8_t) verdicts;
    struct buffer name;
};

void pattern_deinit(struct pattern *pattern);

/* A bad expression is an ERROR_USAGE that names `option`. */
MUST_USE struct error *pattern_add(struct pattern *pattern, const char *option, const char *text);

/* Whether it matches the function's name, bare or as shown: "^read$" and "_\[k\]$" both work. */
MUST_USE struct error *pattern_matches(struct pattern *pattern, const struct profile *profile,
                                       uint32_t function, bool *ret);
