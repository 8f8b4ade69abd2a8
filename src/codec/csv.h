/* Comma-separated values, as RFC 4180 has them but with plain newlines. */
#pragma once

#include "codec/output.h"

/* Writes one field as printable UTF-8, quoted if it needs to be. A text that a spreadsheet would
 * take for a formula gets an apostrophe in front. */
void csv_put_text(struct output *output, const char *text);
