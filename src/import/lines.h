/* Reads a text input line by line, and keeps count of the lines that made no sense. */
#pragma once

#include "codec/stream.h"
#include "import/span.h"
#include "model/run_info.h"

#define MAX_LINE_BYTES (64 << 20)

/* Set `stream` and zero the rest. */
struct line_reader {
    struct stream *stream;
    /* Of the last line, counted from 1. */
    uint64_t number;
    /* Whether a blank line came right before the last one. */
    bool after_blank;
    uint64_t skipped, first_skipped;
    const char *first_reason;
    /* What has been peeked, and the part of it that has not been handed out. */
    const char *window;
    struct span rest;
    char terminator;
};

/* The next line that is not blank, without trailing white space, valid until the next call.
 * At the end, `ret->start` is NULL. */
MUST_USE struct error *line_reader_next(struct line_reader *reader, struct span *ret);

/* Counts the last line as unreadable. `reason` is a constant. */
void line_reader_skip(struct line_reader *reader, const char *reason);

/* Adds the one warning about the skipped lines, if there are any. */
MUST_USE struct error *line_reader_warn(const struct line_reader *reader, struct run_info *run);

/* The error for a stack, at the last line, of over MAX_STACK_DEPTH frames. */
MUST_USE struct error *line_reader_too_deep(const struct line_reader *reader);

/* For telling formats: takes the next line off `head`, without trailing white space. */
struct span head_take_line(struct span *head);
