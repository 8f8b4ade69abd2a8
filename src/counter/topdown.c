#include "counter/topdown.h"

#include "base/text.h"

enum {
    /* The kernel's codes for Intel's fixed top-down counters. */
    TOPDOWN_SLOTS = 0x400,
    TOPDOWN_FIRST_FRACTION = 0x8000,
    TOPDOWN_LAST_FRACTION = 0x8700,
};

static bool is_on_intel_big_core(const struct event_catalog *catalog, const struct event_code *code)
{
    return code->type == EVENT_TYPE_OF_PMU && !code->pmus.first &&
           starts_with(catalog->cpuid, VENDOR_INTEL);
}

bool event_is_topdown_fraction(const struct event_catalog *catalog, const struct event_code *code)
{
    return is_on_intel_big_core(catalog, code) && !(code->config[0] & 0xff) &&
           code->config[0] >= TOPDOWN_FIRST_FRACTION && code->config[0] <= TOPDOWN_LAST_FRACTION;
}

bool event_is_topdown_slots(const struct event_catalog *catalog, const struct event_code *code)
{
    return is_on_intel_big_core(catalog, code) && code->config[0] == TOPDOWN_SLOTS;
}

struct event_code event_topdown_retiring(const struct event_code *fraction)
{
    struct event_code code = *fraction;
    code.config[0] = TOPDOWN_FIRST_FRACTION;
    return code;
}

struct event_code event_topdown_slots(const struct event_code *fraction)
{
    return (struct event_code){fraction->pmus,
                               EVENT_TYPE_OF_PMU,
                               {TOPDOWN_SLOTS},
                               fraction->user_only,
                               fraction->kernel_only};
}
