/* Messages and progress on standard error. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

/* Prints "stackheat: MESSAGE" on a line of its own, with control characters made harmless. */
void terminal_message(const char *format, ...) PRINTF_LIKE(1);

/* Shows one line that the next one replaces, on a terminal only. */
void terminal_progress(const char *format, ...) PRINTF_LIKE(1);
void terminal_progress_clear(void);

/* Whether `stream` is a terminal whose user wants colour. */
bool terminal_has_colour(FILE *stream);
