/* The events that `record -e` samples on. */
#pragma once

#include "counter/group.h"

enum {
    MAX_SAMPLED_EVENTS = 8
};

struct sampled_event {
    /* Of its value: as the user spelled it, without ":u" or ":k" unless that tells two apart. */
    char name[96];
    struct event_code code;
    /* It happens in the kernel alone, so an unprivileged user would get no sample. */
    bool needs_kernel;
    bool counts_nanoseconds;
    /* Those of the cores are one group, so that their ratios hold if they lose the counters. */
    bool is_hardware;
};

/* A zeroed one is empty. */
struct sampled_events {
    struct event_catalog catalog;
    uint32_t count;
    struct sampled_event all[MAX_SAMPLED_EVENTS];
    /* They keep their counters, however many other events are waiting. */
    bool pinned;
};

void sampled_events_deinit(struct sampled_events *events);

/* Adds those of a list with commas between them. Fails if the counters cannot hold them all. */
MUST_USE struct error *sampled_events_add(struct sampled_events *events, const char *list);

/* Those of the cores, in user mode. */
struct group sampled_events_group(const struct sampled_events *events);

/* Fails if this user may not sample one. */
MUST_USE struct error *sampled_events_check(const struct sampled_events *events,
                                            struct perf_access access);

/* Sets what tells the event at `index`. False if that CPU's kind of core does not have it. */
bool sampled_event_fill_attr(const struct sampled_events *events, uint32_t index, int cpu,
                             struct perf_event_attr *attr);
