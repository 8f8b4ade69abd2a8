/* Buffered output to a file, a descriptor or memory. The first failure is remembered and makes
 * later writes do nothing, so that a writer checks once, with output_finish().
 *
 *     CLEANUP(output_deinit) struct output out = {0};
 *     TRY(output_open(&out, path));
 *     output_string(&out, "text");
 *     return output_finish(&out);
 *
 * A zeroed output that is never opened collects everything in `pending`. */
#pragma once

#include "base/buffer.h"

#define OUTPUT_CHUNK ((size_t)128 << 10)

struct output {
    /* What has not been written yet. After appending to it directly, call output_drain(). */
    struct buffer pending;
    struct output_file *file;
};

/* NULL or "-" is standard output. A regular file is written beside its place and renamed by
 * output_finish(), so that a failure destroys nothing; a device, a pipe, a symbolic link, or a file
 * in a folder that takes no new one, is written through. */
MUST_USE struct error *output_open(struct output *output, const char *path);

/* `fd` stays the caller's. `name` is for messages. */
MUST_USE struct error *output_open_fd(struct output *output, int fd, const char *name);

/* Packs all that is written as gzip. Call it after opening and before the first write. */
MUST_USE struct error *output_use_gzip(struct output *output);

bool output_is_terminal(const struct output *output);

/* Whether a write has failed, so that a long job may stop early. */
bool output_failed(const struct output *output);

/* Writes what is left and puts the file in its place. The error names the file and the cause. */
MUST_USE struct error *output_finish(struct output *output);

/* Removes what was written beside the file's place, unless output_finish() succeeded. */
void output_deinit(struct output *output);

void output_flush(struct output *output);

static inline void output_drain(struct output *output)
{
    if (output->pending.size >= OUTPUT_CHUNK)
        output_flush(output);
}

static inline void output_write(struct output *output, const void *bytes, size_t size)
{
    buffer_append(&output->pending, bytes, size);
    output_drain(output);
}

static inline void output_byte(struct output *output, char byte)
{
    output_write(output, &byte, 1);
}

static inline void output_string(struct output *output, const char *text)
{
    output_write(output, text, strlen(text));
}

#define output_printf(output, ...)                                                                 \
    (buffer_printf(&(output)->pending, __VA_ARGS__), output_drain(output))

/* In decimal, several times faster than output_printf(). */
void output_integer(struct output *output, int64_t value);

/* A whole number as one; any other with the fewest digits, up to 15, that say it. */
void output_number(struct output *output, double value);
