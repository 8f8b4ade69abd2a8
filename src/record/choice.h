/* Takes the best engine that is allowed here and suits the program. */
#pragma once

#include "source/engine.h"

/* `name` is "auto" or an engine's. `program` is the path of the command, or NULL for an attach.
 * Fills in what `settings` say of perf. `*ret_obstacle` is why the engine that was taken cannot
 * sample the program itself. */
MUST_USE struct error *engine_choose(const char *name, const char *program,
                                     struct engine_settings *settings, struct engine **ret,
                                     enum obstacle *ret_obstacle);
