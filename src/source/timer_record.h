/* Turns the records of the preloaded library into events. */
#pragma once

#include "track/event.h"

struct timer_pace {
    int64_t interval_ns, tick_ns;
};

/* `bytes` is in memory that the writer can still change, and may hold anything. A record that makes
 * no sense is dropped. `time_ns` replaces the record's own. */
MUST_USE struct error *timer_record_deliver(const void *bytes, size_t size, int64_t time_ns,
                                            struct timer_pace pace, struct event_sink *sink);
