#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/vec.h"

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

bool buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->failed)
        return false;
    if (extra <= buffer->capacity - buffer->size)
        return true;
    size_t wanted;
    if (__builtin_add_overflow(buffer->size, extra, &wanted) ||
        !vec_grow(&buffer->data, &buffer->capacity, MAX(wanted, 64), 1)) {
        buffer->failed = true;
        buffer->capacity = buffer->size;
    }
    return !buffer->failed;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t wanted = 64; buffer_reserve(buffer, wanted);) {
        size_t room = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(buffer->data + buffer->size, room, format, arguments);
        va_end(arguments);
        if (length < 0) {
            buffer->failed = true;
        } else if ((size_t)length < room) {
            buffer->size += length;
            return;
        }
        wanted = (size_t)length + 1;
    }
}

const char *buffer_string(struct buffer *buffer)
{
    if (!buffer_reserve(buffer, 1))
        return "";
    buffer->data[buffer->size] = '\0';
    return buffer->data;
}
