/* Event names from files: the JSON of Intel's perfmon and of Linux, and PerfSpect's text. */
#pragma once

#include "base/intern.h"

#define MAX_EVENT_FILE_BYTES (64 << 20)

#define VENDOR_INTEL "GenuineIntel"
#define VENDOR_AMD "AuthenticAMD"

struct table_event {
    /* As perf spells it: "cpu/event=0xc2,umask=0x4/k". */
    const char *encoding;
    /* The maker of the processors that its file is for, or NULL if the file does not tell. */
    const char *vendor;
};

/* A zeroed one is empty. */
struct event_table {
    /* In lower case. */
    struct intern_table names;
    VEC(struct table_event) events;
    struct arena texts;
};

void event_table_deinit(struct event_table *table);

/* A later definition of a name replaces an earlier one. */
MUST_USE struct error *event_table_load(struct event_table *table, const char *path);

/* In any case. NULL if no file has it. */
const struct table_event *event_table_find(const struct event_table *table, const char *name);

/* The value of the term "name" in a spelling, without its quotes; NULL if there is none. */
const char *event_given_name(const char *spelling, size_t *ret_size);
