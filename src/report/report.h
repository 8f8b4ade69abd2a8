/* The HTML report: one file that holds its data and its viewer, and asks nothing of the network. */
#pragma once

#include "export/metrics.h"
#include "query/diff.h"
#include "report/items.h"
#include "report/sources.h"

/* What the query of a report needs. */
#define REPORT_DETAILS (DETAIL_LABELS | DETAIL_SAMPLES | DETAIL_READINGS)

struct report_request {
    /* What the page is called if the run does not say which command it was. */
    const char *title;
    /* It was the query's `item_sink`. */
    struct report_items *items;
    /* Both NULL for the built-in metrics. */
    const struct metric_set *metrics;
    const metric_ids *metric_ids;
    /* Unless it is NULL, source text is embedded, and this gets how much of it was found. */
    struct source_counts *sources;
    /* May be NULL. */
    const char *source_folder;
};

/* Writes a page with every value of `query`, which opens on the one that is picked. The caller
 * finishes `out`. */
MUST_USE struct error *report_write(const struct query *query, const struct report_request *request,
                                    struct output *out);

/* The page of a comparison. */
MUST_USE struct error *report_write_diff(const struct diff *diff, struct output *out);
