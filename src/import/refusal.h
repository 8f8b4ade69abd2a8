/* What to tell a user whose input is not read. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* The error for a known kind of file that begins with `head`, or NULL. */
MUST_USE struct error *refuse_known_kind(const char *name, const char *head, size_t size);

/* The error for a file of no known kind. */
MUST_USE struct error *refuse_unknown_kind(const char *name);
