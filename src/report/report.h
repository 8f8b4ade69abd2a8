/* The HTML report: one file that holds its data and its viewer, and asks nothing of the network. */
#pragma once

#include "codec/output.h"
#include "query/diff.h"

/* Writes a page with every value of `query`, which opens on the one that is picked. `title` is what
 * the page is called if the run does not say which command it was. The caller finishes `out`. */
MUST_USE struct error *report_write(const struct query *query, const char *title,
                                    struct output *out);

/* The page of a comparison. */
MUST_USE struct error *report_write_diff(const struct diff *diff, struct output *out);
