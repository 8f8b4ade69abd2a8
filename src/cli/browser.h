#pragma once

#include "base/error.h"

/* Shows a file with the first command in $BROWSER, or else with xdg-open. It does not wait for the
 * browser to be closed. */
MUST_USE struct error *browser_open(const char *path);
