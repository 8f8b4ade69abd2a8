/* The CSV has no header, quotes nothing, and its columns depend on perf's options:
 *
 *     [time] [place [cpus]] value unit event [cgroup] [variance%] running percent [metric unit]
 *
 * So a line is read outwards from the first number that has a unit and a name after it. */
#include "import/perf_stat_line.h"

#include <math.h>
#include <stdio.h>

#include "base/macros.h"

enum {
    MAX_FIELDS = 64
};

#define CPUS_UTILIZED "CPUs utilized"

static const struct stat_line empty_line = {
    .seconds = NAN, .running_ns = NAN, .running_percent = NAN, .cpus_utilized = NAN};

static struct span unquoted(struct span text)
{
    text = span_trim(text);
    if (span_size(text) >= 2 && *text.start == '"' && text.end[-1] == '"')
        return span_trim((struct span){text.start + 1, text.end - 1});
    return text;
}

/* The decimal mark of a number by its own looks: the last point or comma, unless that comes twice,
 * or stands before three digits and is not the mark that the line is known to have. */
static const char *decimal_mark(struct span text, char line_mark)
{
    const char *point = span_find_last(text, '.'), *comma = span_find_last(text, ',');
    const char *mark = point && comma ? MAX(point, comma) : point ?: comma;
    if (!mark || span_find(text, *mark) != mark)
        return NULL;
    bool groups = !(point && comma) && text.end - mark == 4 && *text.start != '0' && line_mark &&
                  *mark != line_mark;
    return groups ? NULL : mark;
}

/* A spreadsheet may have put one before each three digits. */
static void skip_thousands_mark(struct span *text)
{
    static const char *const marks[] = {".", ",", "'", " ", "\u00a0", "\u202f"};
    for (size_t i = 0; i < ARRAY_SIZE(marks) && !is_digit(*text->start); i++) {
        struct span rest = *text;
        uint64_t digits;
        if (span_take_prefix(&rest, marks[i]) && span_size(rest) >= 3 &&
            span_to_u64(span_over(rest.start, 3), 10, &digits))
            *text = rest;
    }
}

/* NaN if it is none. */
static double read_number(struct span text, char line_mark)
{
    uint64_t whole;
    if (span_to_u64(text, 10, &whole))
        return (double)whole;
    if (span_is_empty(text) || !is_digit(text.end[-1]))
        return NAN;
    const char *mark = decimal_mark(text, line_mark);
    char digits[64];
    size_t size = 0;
    for (; !span_is_empty(text) && size < sizeof(digits); text.start++) {
        if (size && text.start != mark)
            skip_thousands_mark(&text);
        digits[size++] = text.start == mark ? '.' : *text.start;
    }
    double number;
    return size < sizeof(digits) && span_to_double(span_over(digits, size), &number) ? number : NAN;
}

static bool is_number(struct span text)
{
    return !isnan(read_number(text, 0));
}

static bool is_whole(struct span text)
{
    uint64_t number;
    return span_to_u64(text, 10, &number);
}

static bool read_value(struct span text, char line_mark, struct stat_line *ret)
{
    ret->state = span_equals(text, "<not counted>")     ? STAT_NOT_COUNTED
                 : span_equals(text, "<not supported>") ? STAT_NOT_SUPPORTED
                                                        : STAT_COUNTED;
    ret->value = read_number(text, line_mark);
    return ret->state != STAT_COUNTED || !isnan(ret->value);
}

static double read_cpus_utilized(struct span text)
{
    double number = read_number(text, 0);
    const char *mark = decimal_mark(text, 0);
    double decimals = MAX(mark ? text.end - mark - 1 : 0, 3);
    return number * pow(10, decimals) >= 50 ? number : NAN;
}

struct fields {
    /* Those past the line's end are empty. */
    struct span items[MAX_FIELDS + 8];
    size_t count;
};

static void split(struct span line, char separator, struct fields *ret)
{
    ret->count = 0;
    while (!span_is_empty(line) && ret->count < MAX_FIELDS) {
        struct span rest = line;
        if (span_take_prefix(&rest, "\""))
            span_take_until(&rest, '"');
        const char *end = span_take_until(&rest, separator).end;
        ret->items[ret->count++] = unquoted((struct span){line.start, end});
        line = rest;
    }
    for (size_t i = ret->count; i < ARRAY_SIZE(ret->items); i++)
        ret->items[i] = (struct span){line.end, line.end};
}

/* From the start of one field to the end of a later one. */
static struct span joined(const struct span *first, const struct span *last)
{
    return (struct span){first->start, last->end};
}

static bool is_name(struct span text)
{
    return !span_is_empty(text) && *text.start != '<' && !is_number(text) && !span_find(text, ' ');
}

static size_t count_slashes(struct span text)
{
    size_t count = 0;
    for (const char *at = text.start; at < text.end; at++)
        count += *at == '/';
    return count;
}

/* Whether the count of CPUs follows this place: a socket, die, core, cache or node. */
static bool is_aggregate(struct span place)
{
    return span_size(place) >= 2 && strchr("SN", *place.start) && is_digit(place.start[1]);
}

/* Reads from the field after the event. Gives the line's decimal mark, or 0 if it shows none. */
static bool read_tail(const struct span *field, const struct span *end, char separator,
                      struct stat_line *ret, char *ret_mark, bool *ret_splits_decimals)
{
    *ret_mark = 0;
    *ret_splits_decimals = false;
    if (field < end && !is_number(*field) && !span_find(*field, '%'))
        ret->cgroup = *field++;
    /* In a line with a column too many, the unit would pass for the event. */
    if (span_equals(ret->event, "msec") || span_equals(ret->event, "ns"))
        return false;
    if (span_find(field[0], '%'))
        field++;
    else if (separator == ',' && span_find(field[1], '%') && span_size(field[1]) == strlen("00%"))
        field += 2;
    if (field >= end)
        return !span_find(ret->cgroup, ' ');
    if (isnan(ret->running_ns = read_number(*field++, 0)))
        return false;

    /* With a comma for both, "100,00" is two fields. A unit after them would show a metric. */
    bool splits = separator == ',' && is_whole(field[0]) && is_whole(field[1]) &&
                  span_size(field[1]) == 2 && (span_is_empty(field[2]) || is_number(field[2]));
    struct span percent = joined(field, field + splits);
    const char *mark = decimal_mark(percent, 0);
    *ret_mark = mark ? *mark : 0;
    *ret_splits_decimals = splits;
    ret->running_percent = read_number(percent, 0);
    field += 1 + splits;
    if (span_equals(field[1 + splits], CPUS_UTILIZED))
        ret->cpus_utilized = read_cpus_utilized(joined(field, field + splits));
    return true;
}

/* Reads the fields up to the value. */
static bool read_head(const struct span *field, const struct span *value, char mark,
                      bool splits_decimals, struct stat_line *ret)
{
    if (field < value && span_equals(*field, "summary")) {
        ret->is_summary = true;
        field++;
    } else if (field < value && is_number(*field) && !(splits_decimals && is_whole(*field))) {
        ret->seconds = read_number(*field++, 0);
    }
    const struct span *whole = value;
    bool follows_cpus = is_aggregate(*field) && value == field + 2;
    if (splits_decimals && value > field && is_whole(value[-1]) && !follows_cpus)
        whole--;
    if (field < whole)
        ret->place = is_aggregate(*field) ? *field : joined(field, whole - 1);
    /* Text before a count of another tool, or of the program, is no place. Nor is a number: the
     * columns are not perf's. */
    return read_value(joined(whole, value), mark, ret) && !is_number(ret->place) &&
           (span_is_empty(ret->place) || !isnan(ret->running_percent));
}

bool stat_line_from_csv(struct span line, char separator, struct stat_line *ret)
{
    struct fields fields;
    split(line, separator, &fields);
    *ret = empty_line;
    ret->place = ret->cgroup = (struct span){line.start, line.start};
    const struct span *value = fields.items, *end = fields.items + fields.count;
    while (value < end && !(is_name(value[2]) && (span_is_empty(value[1]) || is_name(value[1])) &&
                            read_value(value[0], 0, ret)))
        value++;
    if (value == end)
        return false;

    /* The commas of `cpu/event=0x3c,umask=1/` are not quoted. */
    const struct span *last = value + 2;
    while (last + 1 < end && count_slashes(joined(value + 2, last)) % 2 && !is_number(last[1]))
        last++;
    ret->unit = value[1];
    ret->event = joined(value + 2, last);
    char mark;
    bool splits_decimals;
    return read_tail(last + 1, end, separator, ret, &mark, &splits_decimals) &&
           read_head(fields.items, value, mark, splits_decimals, ret);
}

/* The text of a member's value, without its quotes; empty if there is none. */
static struct span member(struct span object, const char *key)
{
    char quoted[32];
    snprintf(quoted, sizeof(quoted), "\"%s\"", key);
    for (const char *at; (at = span_find_text(object, quoted));) {
        object = span_trim((struct span){at + strlen(quoted), object.end});
        if (!span_take_prefix(&object, ":"))
            continue;
        object = span_trim(object);
        if (span_take_prefix(&object, "\""))
            return span_take_until(&object, '"');
        const char *end = object.start;
        while (end < object.end && *end != '}' && !is_blank(*end) &&
               (*end != ',' || (end + 1 < object.end && is_digit(end[1]))))
            end++;
        return (struct span){object.start, end};
    }
    return (struct span){object.end, object.end};
}

bool stat_line_from_json(struct span object, struct stat_line *ret)
{
    static const char *const places[] = {"cpu",     "core",  "die",  "socket",
                                         "cluster", "cache", "node", "thread"};
    *ret = empty_line;
    ret->place = (struct span){object.start, object.start};
    for (size_t i = 0; i < ARRAY_SIZE(places) && span_is_empty(ret->place); i++) {
        ret->place = member(object, places[i]);
        ret->place_is_cpu = !i && is_whole(ret->place);
    }
    ret->seconds = read_number(member(object, "interval"), 0);
    if (isnan(ret->seconds) && !span_is_empty(member(object, "interval")))
        return false;
    ret->cgroup = member(object, "cgroup");
    ret->event = member(object, "event");
    ret->unit = member(object, "unit");
    ret->running_ns = read_number(member(object, "event-runtime"), 0);
    ret->running_percent = read_number(member(object, "pcnt-running"), 0);
    if (span_equals(member(object, "metric-unit"), CPUS_UTILIZED))
        ret->cpus_utilized = read_cpus_utilized(member(object, "metric-value"));
    return !span_is_empty(ret->event) && read_value(member(object, "counter-value"), 0, ret);
}
