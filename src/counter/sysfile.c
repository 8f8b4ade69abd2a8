#include "counter/sysfile.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>

#include "base/macros.h"

enum {
    /* Well above the number of CPUs that a kernel can be built for. */
    MAX_RANGE_END = 1 << 16,
    READ_BYTES = 4096,
    /* Each holds a page of the kernel's memory. */
    MAX_KEPT_DESCRIPTOR = 16384,
};

static bool read_formatted(struct buffer *ret, const char *format, va_list arguments)
{
    char path[PATH_MAX];
    if (vsnprintf(path, sizeof(path), format, arguments) >= (int)sizeof(path))
        return false;
    struct error *error = read_whole_file(path, ret);
    error_free(error);
    if (error)
        ret->size = 0;
    else if (ret->size && ret->data[ret->size - 1] == '\n')
        ret->data[--ret->size] = '\0';
    return !error;
}

bool sysfile_read(struct buffer *ret, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    bool found = read_formatted(ret, path_format, arguments);
    va_end(arguments);
    return found;
}

bool sysfile_reread(int *fd, struct buffer *ret, const char *path_format, ...)
{
    if (*fd < 0) {
        char path[PATH_MAX];
        va_list arguments;
        va_start(arguments, path_format);
        vsnprintf(path, sizeof(path), path_format, arguments);
        va_end(arguments);
        *fd = open(path, O_RDONLY | O_CLOEXEC);
    }
    /* /proc hands out a page at a time, so less than half of one is the end. */
    ssize_t got = READ_BYTES;
    for (ret->size = 0; got > READ_BYTES / 2; ret->size += MAX(got, 0))
        got = buffer_reserve(ret, READ_BYTES)
                  ? pread(*fd, ret->data + ret->size, READ_BYTES, (off_t)ret->size)
                  : -1;
    static long limit;
    limit = limit ?: MIN(sysconf(_SC_OPEN_MAX) / 2, MAX_KEPT_DESCRIPTOR);
    if (got < 0 || *fd > limit)
        close_cleanup(fd);
    buffer_string(ret);
    return got >= 0 && !ret->failed;
}

int64_t sysfile_number(int64_t fallback, const char *path_format, ...)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, path_format);
    bool found = read_formatted(&text, path_format, arguments);
    va_end(arguments);
    return found && isdigit((uint8_t)*text.data) ? strtoll(text.data, NULL, 0) : fallback;
}

const char *sysfile_line(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = text; (at = strstr(at, key)); at += length) {
        size_t gap = strspn(at + length, " \t:");
        if (gap && (at == text || at[-1] == '\n'))
            return at + length + gap;
    }
    return NULL;
}

int64_t sysfile_field(const char *text, const char *key)
{
    const char *value = sysfile_line(text, key);
    return value && isdigit((uint8_t)*value) ? strtoll(value, NULL, 10) : -1;
}

struct error *sysfile_parse_ranges(const char *text, id_list *ret)
{
    for (char *at = (char *)text; isdigit((uint8_t)*at); at += *at == ',') {
        unsigned long first = strtoul(at, &at, 10);
        unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (unsigned long id = first; id <= last && id < MAX_RANGE_END; id++)
            TRY_ALLOC(vec_push(ret, id));
    }
    return NULL;
}

struct error *sysfile_parse_ids(const char *text, id_list *ret)
{
    for (char *end;; text = end) {
        uint32_t id = strtoul(text, &end, 10);
        if (end == text)
            return NULL;
        /* A process of another PID namespace is listed as 0. */
        TRY_ALLOC(!id || vec_push(ret, id));
    }
}

bool id_list_has(const id_list *list, uint32_t id)
{
    VEC_FOREACH (member, list) {
        if (*member == id)
            return true;
    }
    return false;
}
