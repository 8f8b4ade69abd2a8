#pragma once

#include <stdbool.h>

#include "cli/metric_options.h"

/* Reads a recording that has just been made, writes its report beside it, and tells the user on
 * standard error what is hottest, how far to trust it, and where the files are. */
MUST_USE struct error *summarise_recording(const char *path, const struct metric_choice *metrics,
                                           bool with_report);
