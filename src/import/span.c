#include "import/span.h"

#include <math.h>
#include <stdlib.h>

struct span span_take_word(struct span *span)
{
    *span = span_trim(*span);
    struct span word = {span->start, span->start};
    while (word.end < span->end && !is_blank(*word.end))
        word.end++;
    *span = span_trim((struct span){word.end, span->end});
    return word;
}

struct span span_take_last_word(struct span *span)
{
    *span = span_trim_end(*span);
    struct span word = {span->end, span->end};
    while (word.start > span->start && !is_blank(word.start[-1]))
        word.start--;
    *span = span_trim_end((struct span){span->start, word.start});
    return word;
}

bool span_to_u64(struct span span, unsigned base, uint64_t *ret)
{
    uint64_t value = 0;
    for (const char *at = span.start; at < span.end; at++) {
        char letter = *at | 0x20;
        unsigned digit = is_digit(*at) ? *at - '0' : letter >= 'a' ? letter - 'a' + 10 : 16;
        if (digit >= base || __builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *ret = value;
    return !span_is_empty(span);
}

bool span_to_double(struct span span, double *ret)
{
    uint64_t whole;
    if (span_to_u64(span, 10, &whole)) {
        *ret = whole;
        return true;
    }
    char text[64], *end;
    size_t size = span_size(span);
    if (!size || size >= sizeof(text))
        return false;
    memcpy(text, span.start, size);
    text[size] = '\0';
    if (strspn(text, "0123456789.+-eE") != size)
        return false;
    *ret = strtod(text, &end);
    return end == text + size && isfinite(*ret);
}
