/* Tells of a process that was running before we came. */
#pragma once

#include "track/tracker.h"

/* The process of an idle CPU, which has the number 0. */
#define IDLE_NAME "swapper"

/* Hands over an EVENT_THREAD_NAME, unless the thread is gone. */
MUST_USE struct error *attach_announce_thread(uint32_t pid, uint32_t tid, int64_t time_ns,
                                              struct event_sink *sink);

/* Hands over an EVENT_MAP for each file of code. */
MUST_USE struct error *attach_announce_mappings(uint32_t pid, int64_t time_ns,
                                                struct event_sink *sink);

/* Hands over an EVENT_ATTACH and the mappings for the process of `first`, its first event, unless
 * the tracker knows it. */
MUST_USE struct error *attach_announce_stranger(const struct tracker *tracker,
                                                const struct event *first, struct event_sink *sink);
