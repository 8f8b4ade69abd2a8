/* The encodings that a stream undoes. Private to the stream. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/cursor.h"
#include "base/error.h"

enum {
    /* What `detect` and `step` are given, unless the input ends sooner. */
    DECODER_LOOKAHEAD = 16,
};

struct decoder_step {
    struct cursor in;
    /* There is room for at least DECODER_LOOKAHEAD bytes. */
    char *out, *out_end;
    /* Whether the input may end here. It is kept from step to step. */
    bool at_boundary;
};

struct decoder {
    bool (*detect)(const char *head, size_t size);
    /* These two are NULL for a decoder without state. */
    struct error *(*create)(void **ret_state);
    void (*destroy)(void *state);
    /* Advances `in` and `out`. If it moves neither, the data has ended. */
    struct error *(*step)(void *state, struct decoder_step *step);
};

/* The decoder for data that begins with `head`, or NULL. */
const struct decoder *decoder_find(const char *head, size_t size);
