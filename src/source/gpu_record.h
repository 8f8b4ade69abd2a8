/* Turns the GPU adapters' records into events. */
#pragma once

#include "track/event.h"

/* `event` has what the header says. A record that is cut short is dropped. */
MUST_USE struct error *gpu_record_deliver(enum record_kind kind, const void *record, size_t size,
                                          struct event *event, struct event_sink *sink);
