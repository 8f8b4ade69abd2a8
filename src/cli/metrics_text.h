/* Metrics as text for people. */
#pragma once

#include <stdio.h>

#include "cli/metric_options.h"
#include "export/metrics.h"

/* A row for each metric, or for each interval. */
MUST_USE struct error *metrics_write_text(const struct metric_view *view, struct output *out);
MUST_USE struct error *metrics_write_series_text(const struct metric_view *view,
                                                 struct output *out);

/* A few lines for the end of `record`; nothing for a recording without counts. */
MUST_USE struct error *print_metric_summary(const struct query *query,
                                            const struct metric_choice *choice, const char *path,
                                            FILE *out);

/* Writes `text` harmlessly, in indented lines of up to 100 columns. */
void write_paragraph(struct output *out, const char *text, int indent);
