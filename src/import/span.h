/* A piece of text that is not NUL-terminated, and the steps of parsing one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct span {
    const char *start, *end;
};

static inline struct span span_over(const char *text, size_t size)
{
    return (struct span){text, text + size};
}

static inline struct span span_of(const char *text)
{
    return span_over(text, strlen(text));
}

static inline size_t span_size(struct span span)
{
    return span.end - span.start;
}

static inline bool span_is_empty(struct span span)
{
    return span.start == span.end;
}

static inline bool span_equals(struct span span, const char *text)
{
    return span_size(span) == strlen(text) && !memcmp(span.start, text, strlen(text));
}

static inline const char *span_find(struct span span, char wanted)
{
    return memchr(span.start, wanted, span_size(span));
}

static inline const char *span_find_last(struct span span, char wanted)
{
    return memrchr(span.start, wanted, span_size(span));
}

static inline const char *span_find_text(struct span span, const char *wanted)
{
    return memmem(span.start, span_size(span), wanted, strlen(wanted));
}

static inline bool is_blank(char character)
{
    return character == ' ' || (character >= '\t' && character <= '\r');
}

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline struct span span_trim_end(struct span span)
{
    while (span.start < span.end && is_blank(span.end[-1]))
        span.end--;
    return span;
}

static inline struct span span_trim(struct span span)
{
    while (span.start < span.end && is_blank(*span.start))
        span.start++;
    return span_trim_end(span);
}

static inline bool span_has_prefix(struct span span, const char *prefix)
{
    return span_size(span) >= strlen(prefix) && !memcmp(span.start, prefix, strlen(prefix));
}

/* These two shorten `span` if they match. */
static inline bool span_take_prefix(struct span *span, const char *prefix)
{
    bool found = span_has_prefix(*span, prefix);
    span->start += found ? strlen(prefix) : 0;
    return found;
}

static inline bool span_take_suffix(struct span *span, const char *suffix)
{
    size_t size = strlen(suffix);
    bool found = span_size(*span) >= size && !memcmp(span->end - size, suffix, size);
    span->end -= found ? size : 0;
    return found;
}

/* Takes the text up to the first `separator`, and that, off `span`; without one, all of it. */
static inline struct span span_take_until(struct span *span, char separator)
{
    const char *end = span_find(*span, separator);
    struct span taken = {span->start, end ? end : span->end};
    span->start = end ? end + 1 : span->end;
    return taken;
}

/* These two take a word, and the white space around it, off `span`. */
struct span span_take_word(struct span *span);
struct span span_take_last_word(struct span *span);

/* Whether all of `span` is one number. `base` is 10 or 16. */
bool span_to_u64(struct span span, unsigned base, uint64_t *ret);
/* Finite and decimal, with an optional sign, fraction and exponent. */
bool span_to_double(struct span span, double *ret);
