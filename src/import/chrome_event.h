/* The members of one trace event that matter. A trace may hold millions of events, so they are
 * picked from its text, and Jansson parses only what has escapes or structure. */
#pragma once

#include "codec/json_reader.h"
#include "import/span.h"

enum event_member {
    EVENT_PHASE,
    EVENT_NAME,
    EVENT_PID,
    EVENT_TID,
    EVENT_TIME,
    EVENT_DURATION,
    EVENT_THREAD_DURATION,
    EVENT_ARGS,
    EVENT_MEMBER_COUNT,
};

/* It points into the text that it was parsed from. A zeroed one is empty. */
struct chrome_event {
    struct {
        /* A string's content, or the JSON text of any other value. Empty if it is absent. */
        struct span text;
        bool is_string;
        /* Owns `text`, if that had to be decoded. */
        json_t *decoded;
    } members[EVENT_MEMBER_COUNT];
    /* Whether it has any member, wanted or not; and whether it is a whole object. */
    bool has_members, is_whole;
};

/* Release `ret` on failure too. */
MUST_USE struct error *chrome_event_parse(struct span text, struct chrome_event *ret);
void chrome_event_deinit(struct chrome_event *event);

/* Empty for anything but a string. */
struct span chrome_event_string(const struct chrome_event *event, enum event_member member);
/* Also from a string, as rocprof writes its numbers. */
bool chrome_event_number(const struct chrome_event *event, enum event_member member, double *ret);
/* NULL if it has none that are well formed. */
MUST_USE struct error *chrome_event_args(const struct chrome_event *event, json_t **ret);
