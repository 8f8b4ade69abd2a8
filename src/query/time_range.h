/* --from and --to. An offset counts from an end of the run, which is only known after the last
 * sample, and a pipe cannot be read twice: so the samples wait in a log. */
#pragma once

#include "query/moment.h"
#include "query/sample_log.h"

struct time_range {
    /* Where the samples go first. */
    struct sample_log log;

    /* Private. */
    const char *from_text, *to_text;
    struct moment from, to;
};

/* Either may be NULL. One that makes no sense is an ERROR_USAGE. */
MUST_USE struct error *time_range_init(struct time_range *range, const char *from, const char *to);
/* Accepts a zeroed one. */
void time_range_deinit(struct time_range *range);

/* Passes the samples of the range on, and narrows the run's time to it. */
MUST_USE struct error *time_range_finish(struct time_range *range, struct run_info *run,
                                         struct sample_sink *next);
