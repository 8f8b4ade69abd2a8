/* The text that `diff` shows. */
#pragma once

#include "codec/output.h"
#include "query/diff.h"

/* A summary, the first `limit` functions, and what these samples could and could not show. */
void diff_write_table(const struct diff *diff, size_t limit, struct output *out);
