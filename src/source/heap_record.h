/* Turns the preloaded library's records of allocations into events. */
#pragma once

#include "base/cursor.h"
#include "track/event.h"

/* `event` has what the header says. A record that makes no sense is dropped. */
MUST_USE struct error *heap_record_deliver(enum record_kind kind, struct cursor bytes,
                                           struct event *event, struct event_sink *sink);
