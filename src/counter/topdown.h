/* The events of Intel's fixed top-down counters, which have rules of their own. */
#pragma once

#include "counter/event.h"

/* Intel's top-down fractions, which count only in a group that is led by "slots". */
bool event_is_topdown_fraction(const struct event_catalog *catalog, const struct event_code *code);
bool event_is_topdown_slots(const struct event_catalog *catalog, const struct event_code *code);
/* The leader for `fraction`, and the one of its siblings that any work makes count. */
struct event_code event_topdown_slots(const struct event_code *fraction);
struct event_code event_topdown_retiring(const struct event_code *fraction);
