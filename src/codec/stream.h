/* Buffered input from a file or a pipe, unpacked on the way if it is gzip or zstd. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

struct stream;

/* "-" is standard input. */
MUST_USE struct error *stream_open(const char *path, struct stream **ret);
void stream_close(struct stream *stream);
DEFINE_CLEANUP(struct stream *, stream_close)

/* What to call the input in a message. */
const char *stream_name(const struct stream *stream);

/* Shows the bytes that come next without consuming them: at least `wanted`, or all that are left.
 * They are valid until the next stream_peek(). */
MUST_USE struct error *stream_peek(struct stream *stream, size_t wanted, const char **ret_bytes,
                                   size_t *ret_size);

/* Consumes bytes that stream_peek() has shown. */
void stream_consume(struct stream *stream, size_t size);

/* The number of (unpacked) bytes consumed. */
uint64_t stream_position(const struct stream *stream);
