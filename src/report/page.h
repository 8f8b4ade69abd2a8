/* Wraps a report's data in the viewer. */
#pragma once

#include "codec/output.h"

/* `data` is the JSON that viewer/data.ts describes; it is packed. `summary` is plain text, for a
 * reader that runs no scripts. */
MUST_USE struct error *page_write(const char *title, const struct buffer *data, const char *summary,
                                  struct output *out);
