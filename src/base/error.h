/* Errors are objects that carry a message. A function that can fail returns `struct error *`:
 * NULL for success, else an error that the caller owns. */
#pragma once

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index)                                                                  \
    __attribute__((format(printf, (format_index), (format_index) + 1)))

enum error_kind {
    ERROR_FAILURE,
    /* The request itself is wrong; the command line ends with status 2. */
    ERROR_USAGE,
};

struct error {
    enum error_kind kind;
    /* The errno behind the error, or 0. */
    int errnum;
    /* What happened and what to do about it: lower case, no final newline. */
    const char *message;
};

/* Returned when an allocation fails. error_free() accepts it. */
extern struct error error_no_memory;

MUST_USE __attribute__((returns_nonnull)) struct error *error_new(const char *format, ...)
    PRINTF_LIKE(1);
MUST_USE __attribute__((returns_nonnull)) struct error *error_usage(const char *format, ...)
    PRINTF_LIKE(1);

/* "MESSAGE: strerror(errnum)" */
MUST_USE __attribute__((returns_nonnull)) struct error *error_errno(int errnum, const char *format,
                                                                    ...) PRINTF_LIKE(2);

/* "MESSAGE: cause". Takes `cause` over and keeps its kind and errno. */
MUST_USE __attribute__((returns_nonnull)) struct error *error_wrap(struct error *cause,
                                                                   const char *format, ...)
    PRINTF_LIKE(2);

/* Accepts NULL. */
void error_free(struct error *error);

/* Returns the error of `expression`, if any, from the calling function. */
#define TRY(expression)                                                                            \
    do {                                                                                           \
        struct error *try_error = (expression);                                                    \
        if (try_error)                                                                             \
            return try_error;                                                                      \
    } while (0)

/* Returns &error_no_memory from the calling function if `expression` is false or NULL. */
#define TRY_ALLOC(expression)                                                                      \
    do {                                                                                           \
        if (!(expression))                                                                         \
            return &error_no_memory;                                                               \
    } while (0)
