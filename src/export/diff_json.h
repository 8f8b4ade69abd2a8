/* A comparison as JSON: what `diff --json` prints and the HTML page reads (docs/diff.md). */
#pragma once

#include "codec/json_writer.h"
#include "query/diff.h"

/* Writes the members of an object that the caller has begun, with at most `limit` functions. */
void diff_write_json(const struct diff *diff, size_t limit, struct json_writer *json);
