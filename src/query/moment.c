#include "query/moment.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "model/heap.h"

/* Takes a decimal fraction of a second, if there is one. */
static int64_t take_fraction(const char **text)
{
    const char *at = *text;
    if ((*at != '.' && *at != ',') || !isdigit((unsigned char)at[1]))
        return 0;
    int64_t ns = 0;
    for (int64_t scale = NS_PER_SECOND / 10; isdigit((unsigned char)*++at); scale /= 10)
        ns += (*at - '0') * scale;
    *text = at;
    return ns;
}

static bool take_part(const char **text, const char *format, struct tm *fields)
{
    struct tm tried = *fields;
    const char *end = strptime(*text, format, &tried);
    if (end) {
        *text = end;
        *fields = tried;
    }
    return end;
}

static bool parse_iso(const char *text, int64_t *ret_ns)
{
    struct tm fields = {.tm_isdst = -1};
    int64_t fraction_ns = 0;
    if (!take_part(&text, "%Y-%m-%d", &fields))
        return false;
    if ((take_part(&text, "T%H:%M", &fields) || take_part(&text, " %H:%M", &fields)) &&
        take_part(&text, ":%S", &fields))
        fraction_ns = take_fraction(&text);
    bool has_zone = take_part(&text, "%z", &fields) || take_part(&text, " UTC", &fields);
    long zone_seconds = fields.tm_gmtoff;

    /* strptime() takes 31 February, and timegm() moves it into March. */
    struct tm day = {.tm_year = fields.tm_year, .tm_mon = fields.tm_mon, .tm_mday = fields.tm_mday};
    timegm(&day);
    if (*text || day.tm_mday != fields.tm_mday || fields.tm_year < 0 || fields.tm_year > 300)
        return false;
    int64_t seconds = has_zone ? timegm(&fields) - zone_seconds : mktime(&fields);
    *ret_ns = seconds * NS_PER_SECOND + fraction_ns;
    return true;
}

bool moment_parse(const char *text, struct moment *ret)
{
    *ret = (struct moment){AT_HEAP_PEAK};
    if (!strcmp(text, "peak"))
        return true;
    ret->origin = *text == '-' ? BEFORE_END : SINCE_START;
    if (parse_duration(text + (*text == '-' || *text == '+'), &ret->ns))
        return true;
    ret->origin = SINCE_1970;
    return parse_iso(text, &ret->ns);
}

static int64_t saturate(__int128 ns)
{
    return ns > INT64_MAX ? INT64_MAX : ns < -INT64_MAX ? -INT64_MAX : (int64_t)ns;
}

int64_t moment_resolve(struct moment moment, const struct run_info *run)
{
    struct heap_peak peak;
    if (moment.origin == AT_HEAP_PEAK && run_info_heap_peak(run, &peak))
        return peak.time_ns + 1;
    if (moment.origin == SINCE_START)
        return saturate((__int128)run->start_ns + moment.ns);
    if (moment.origin == BEFORE_END)
        return saturate((__int128)run->end_ns - moment.ns);
    return saturate((__int128)moment.ns - run->wall_offset_ns);
}

struct iso_time iso_time(int64_t ns_since_1970)
{
    int64_t ms = ns_since_1970 / NS_PER_MS;
    int fraction = (int)((ms % 1000 + 1000) % 1000);
    time_t seconds = (ms - fraction) / 1000;
    struct tm fields;
    struct iso_time time;
    size_t size = strftime(time.text, sizeof(time.text), "%FT%T", gmtime_r(&seconds, &fields));
    snprintf(time.text + size, sizeof(time.text) - size, ".%03dZ", fraction);
    return time;
}
