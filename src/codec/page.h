/* Wraps data in one of the viewer's programs, as a page that needs no other file. */
#pragma once

#include "codec/output.h"

/* From a header that scripts/embed.py has made. */
struct page_viewer {
    const char *script, *script_hash, *style, *style_hash;
    /* What the script draws, such as "the flame graph". */
    const char *subject;
};

/* `data` is the JSON that the script expects; it is packed. `summary` is plain text, for a reader
 * that runs no scripts. */
MUST_USE struct error *page_write(const struct page_viewer *viewer, const char *title,
                                  const struct buffer *data, const char *summary,
                                  struct output *out);

/* Writes base64 of gzip of `data`. */
MUST_USE struct error *page_write_packed(const struct buffer *data, struct output *out);
