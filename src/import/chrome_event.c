#include "import/chrome_event.h"

static const char *const keys[EVENT_MEMBER_COUNT] = {
    [EVENT_PHASE] = "\"ph\"",
    [EVENT_NAME] = "\"name\"",
    [EVENT_PID] = "\"pid\"",
    [EVENT_TID] = "\"tid\"",
    [EVENT_TIME] = "\"ts\"",
    [EVENT_DURATION] = "\"dur\"",
    [EVENT_THREAD_DURATION] = "\"tdur\"",
    [EVENT_ARGS] = "\"args\"",
};

void chrome_event_deinit(struct chrome_event *event)
{
    for (size_t i = 0; i < EVENT_MEMBER_COUNT; i++)
        json_decref(event->members[i].decoded);
}

/* Takes a value, and the white space around it, off `text`. */
static struct span take_value(struct span *text)
{
    *text = span_trim(*text);
    struct span value = span_over(text->start, json_value_size(text->start, span_size(*text)));
    *text = span_trim((struct span){value.end, text->end});
    return value;
}

static bool needs_decoding(struct span content)
{
    for (const char *at = content.start; at < content.end; at++) {
        if (*at == '\\' || (uint8_t)*at > 0x7f)
            return true;
    }
    return false;
}

static struct error *set_member(struct chrome_event *event, enum event_member which,
                                struct span value)
{
    typeof(*event->members) *member = &event->members[which];
    json_decref(STEAL(member->decoded));
    member->text = value;
    member->is_string =
        span_take_prefix(&member->text, "\"") && span_take_suffix(&member->text, "\"");
    if (!member->is_string || !needs_decoding(member->text))
        return NULL;
    TRY(json_parse(value.start, span_size(value), JSON_DECODE_ANY, &member->decoded));
    /* A bad escape leaves the text as it was written. */
    if (member->decoded)
        member->text =
            span_over(json_string_value(member->decoded), json_string_length(member->decoded));
    return NULL;
}

struct error *chrome_event_parse(struct span text, struct chrome_event *ret)
{
    *ret = (struct chrome_event){0};
    for (size_t i = 0; i < EVENT_MEMBER_COUNT; i++)
        ret->members[i].text = span_of("");
    if (!span_take_prefix(&text, "{") || !span_take_suffix(&text, "}"))
        return NULL;
    while (!span_is_empty(span_trim(text))) {
        struct span key = take_value(&text);
        if (!span_take_prefix(&text, ":"))
            return NULL;
        struct span value = take_value(&text);
        if (!span_is_empty(text) && !span_take_prefix(&text, ","))
            return NULL;
        ret->has_members = true;
        for (enum event_member member = 0; member < EVENT_MEMBER_COUNT; member++) {
            if (span_equals(key, keys[member]))
                TRY(set_member(ret, member, value));
        }
    }
    ret->is_whole = true;
    return NULL;
}

struct span chrome_event_string(const struct chrome_event *event, enum event_member member)
{
    return event->members[member].is_string ? event->members[member].text : span_of("");
}

bool chrome_event_number(const struct chrome_event *event, enum event_member member, double *ret)
{
    return span_to_double(event->members[member].text, ret);
}

struct error *chrome_event_args(const struct chrome_event *event, json_t **ret)
{
    struct span text = event->members[EVENT_ARGS].text;
    *ret = NULL;
    return span_is_empty(text)
               ? NULL
               : json_parse(text.start, span_size(text), JSON_DECODE_INT_AS_REAL, ret);
}
