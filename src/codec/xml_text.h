/* Any bytes as XML or HTML text. */
#pragma once

#include "codec/output.h"

/* Fit for an element's content and for an attribute in double quotes. Ill-formed bytes become
 * U+FFFD and control characters are spelled out, as on a terminal. */
void xml_write_text(struct output *out, const char *text, size_t size);

static inline void xml_write_string(struct output *out, const char *text)
{
    xml_write_text(out, text, strlen(text));
}

/* The same, cut to `columns` characters with ".." at the end; nothing if under three fit. */
void xml_write_fitted(struct output *out, const char *text, size_t size, double columns);
