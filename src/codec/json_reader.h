/* Goes through JSON text of any size one value at a time, and forgives what real files get wrong.
 * Only a value that is asked for is held in memory, and Jansson parses it. */
#pragma once

#include <jansson.h>

#include "codec/stream.h"

#define MAX_JSON_VALUE_BYTES (64 << 20)

DEFINE_CLEANUP(json_t *, json_decref)

/* Set `stream` and zero the rest. */
struct json_reader {
    struct stream *stream;
    /* Line ends passed. */
    uint64_t newlines;
};

/* Steps over white space, commas and colons, and shows the character after them, or EOF. */
MUST_USE struct error *json_reader_peek(struct json_reader *reader, int *ret);

/* Steps over the character shown: into or out of an array or an object. */
void json_reader_step(struct json_reader *reader);

/* Reads the value that begins at the character shown, with every number as a real. `*ret` is NULL
 * for a malformed one, after which reading can go on. With a NULL `ret` the value is skipped. */
MUST_USE struct error *json_reader_value(struct json_reader *reader, json_t **ret);

/* Like json_loadb(), but ill-formed UTF-8 and control characters in strings are accepted. `*ret` is
 * NULL for malformed text. */
MUST_USE struct error *json_parse(const char *text, size_t size, size_t flags, json_t **ret);
