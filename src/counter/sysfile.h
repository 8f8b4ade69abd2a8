/* The small text files of /proc and /sys. That one cannot be read is never an error here. */
#pragma once

#include <dirent.h>

#include "base/cleanup.h"
#include "os/proc.h"

DEFINE_CLEANUP(DIR *, closedir)

/* Replaces the contents of `ret` with the file's, less the last newline. */
bool sysfile_read(struct buffer *ret, const char *path_format, ...) PRINTF_LIKE(2);

/* The number, decimal or 0x..., that the file begins with, or `fallback`. */
int64_t sysfile_number(int64_t fallback, const char *path_format, ...) PRINTF_LIKE(2);

/* What follows `key`, and any blanks and colon after it, on the first line that begins with that
 * word. NULL if there is none. */
const char *sysfile_line(const char *text, const char *key);

/* The number there, or -1. */
int64_t sysfile_field(const char *text, const char *key);

/* Appends the members of a list such as "0-3,8". */
MUST_USE struct error *sysfile_parse_ranges(const char *text, id_list *ret);

bool id_list_has(const id_list *list, uint32_t id);
