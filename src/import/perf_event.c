#include "import/perf_event.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "model/sample.h"

/* The length of "cycles" in "cycles:ppp", and of "cpu/event=1/" in "cpu/event=1/u". */
static size_t length_without_modifiers(const char *name)
{
    size_t length = strlen(name), at = length;
    while (at && strchr("ukhIGHpPSDWebRX", name[at - 1]))
        at--;
    if (at > 1 && name[at - 1] == ':')
        return at - 1;
    return at && name[at - 1] == '/' ? at : length;
}

struct error *perf_event_add_types(struct profile *profile, const char *name,
                                   const char *const *all, size_t count, bool has_period,
                                   struct perf_event_types *ret)
{
    size_t length = length_without_modifiers(name);
    bool has_twin = false;
    for (size_t i = 0; i < count; i++) {
        has_twin |= strcmp(all[i], name) != 0 && length_without_modifiers(all[i]) == length &&
                    !memcmp(all[i], name, length);
    }
    CLEANUP(buffer_deinit) struct buffer text = {0};
    length = has_twin ? strlen(name) : length;
    buffer_printf(&text, "%.*s%ssamples", (int)length, name, length ? "-" : "");
    TRY(buffer_check(&text));
    TRY(profile_add_value_type(profile, buffer_string(&text), UNIT_COUNT, &ret->samples));
    if (!has_period)
        return NULL;

    text.size = length;
    bool is_time = starts_with(name, "cpu-clock") || starts_with(name, "task-clock");
    return profile_add_value_type(profile, length ? buffer_string(&text) : "period",
                                  is_time ? UNIT_NANOSECONDS : UNIT_COUNT, &ret->period);
}

struct error *perf_event_warn_of_lost(struct run_info *run, const char *input_name, uint64_t lost)
{
    if (!lost)
        return NULL;
    return run_info_warn(run,
                         "%s: perf lost %" PRIu64 " samples; record with a larger -m or a lower -F",
                         input_name, lost);
}
