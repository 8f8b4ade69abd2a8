#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"

struct error error_no_memory = {ERROR_FAILURE, ENOMEM, "out of memory"};

static struct error *create(enum error_kind kind, int errnum, const char *cause, const char *format,
                            va_list arguments)
{
    char *formatted;
    if (vasprintf(&formatted, format, arguments) < 0)
        return &error_no_memory;
    AUTO_FREE char *text = formatted;

    size_t size = strlen(text) + (cause ? strlen(cause) + 2 : 0) + 1;
    struct error *error = malloc(sizeof(*error) + size);
    TRY_ALLOC(error);
    char *message = (char *)(error + 1);
    snprintf(message, size, "%s%s%s", text, cause ? ": " : "", cause ? cause : "");
    *error = (struct error){kind, errnum, message};
    return error;
}

#define CREATE(kind, errnum, cause)                                                                \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        struct error *created = create(kind, errnum, cause, format, arguments);                    \
        va_end(arguments);                                                                         \
        created;                                                                                   \
    })

struct error *error_new(const char *format, ...)
{
    return CREATE(ERROR_FAILURE, 0, NULL);
}

struct error *error_usage(const char *format, ...)
{
    return CREATE(ERROR_USAGE, 0, NULL);
}

struct error *error_errno(int errnum, const char *format, ...)
{
    char text[128];
    return CREATE(ERROR_FAILURE, errnum, strerror_r(errnum, text, sizeof(text)));
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    struct error *error = CREATE(cause->kind, cause->errnum, cause->message);
    error_free(cause);
    return error;
}

void error_free(struct error *error)
{
    if (error != &error_no_memory)
        free(error);
}
