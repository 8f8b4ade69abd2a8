/* Turns the records of the preloaded library into events. */
#pragma once

#include "track/event.h"

/* `bytes` is in memory that the writer can still change, and may hold anything. A record that makes
 * no sense is dropped. `time_ns` replaces the record's own. */
MUST_USE struct error *timer_record_deliver(const void *bytes, size_t size, int64_t time_ns,
                                            int64_t interval_ns, struct event_sink *sink);
