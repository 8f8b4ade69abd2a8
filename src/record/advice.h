/* The warnings that end a recording: what is missing from it, and how to get that. */
#pragma once

#include "record/collector.h"

MUST_USE struct error *advice_give(const struct collector *collector, const struct engine *engine,
                                   const struct engine_settings *settings,
                                   const struct engine_totals *totals);

/* Completes "PROGRAM ...". */
const char *obstacle_text(enum obstacle obstacle);
