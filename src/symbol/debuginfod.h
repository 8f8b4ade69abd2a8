/* Fetches debug files from the servers in DEBUGINFOD_URLS. Without that variable nothing is loaded
 * and nothing touches the network. */
#pragma once

#include <stdatomic.h>

#include "elf/image.h"

#define DEBUGINFOD_LIBRARY "libdebuginfod.so.1"

/* Once fetching has taken this long in all, the rest is named without it. */
enum {
    DEBUGINFOD_BUDGET_SECONDS = 60
};

/* A zeroed one is ready. */
struct debuginfod {
    /* Another thread may set it to end a download. */
    atomic_bool cancelled;
    /* Why the servers are no longer asked, or NULL. */
    const char *problem;

    /* Private. */
    struct debuginfod_library *library;
    int64_t spent_ns, deadline_ns;
};

/* NULL if none is configured. */
const char *debuginfod_servers(void);

/* A descriptor for the debug file, or -1. */
int debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id);
void debuginfod_deinit(struct debuginfod *debuginfod);
