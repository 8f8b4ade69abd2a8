/* A growable run of bytes. A zeroed one is empty. A failed allocation is remembered and makes later
 * appends do nothing, so that a writer checks once, at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

struct buffer {
    char *data;
    size_t size, capacity;
    bool failed;
};

void buffer_deinit(struct buffer *buffer);

/* Makes room for `extra` more bytes. */
bool buffer_reserve(struct buffer *buffer, size_t extra);

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size && (size <= buffer->capacity - buffer->size || buffer_reserve(buffer, size))) {
        memcpy(buffer->data + buffer->size, bytes, size);
        buffer->size += size;
    }
}

static inline void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    buffer_append(buffer, &byte, 1);
}

static inline void buffer_append_string(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

/* Unsigned LEB128. */
#define MAX_VARINT_BYTES 10
static inline void buffer_append_varint(struct buffer *buffer, uint64_t value)
{
    if (buffer->capacity - buffer->size < MAX_VARINT_BYTES &&
        !buffer_reserve(buffer, MAX_VARINT_BYTES))
        return;
    uint8_t *at = (uint8_t *)buffer->data + buffer->size;
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)value | 0x80;
    *at++ = (uint8_t)value;
    buffer->size = at - (uint8_t *)buffer->data;
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* The contents with a NUL after them, valid until the next change; "" after a failure. */
const char *buffer_string(struct buffer *buffer);

static inline MUST_USE struct error *buffer_check(const struct buffer *buffer)
{
    return buffer->failed ? &error_no_memory : NULL;
}
