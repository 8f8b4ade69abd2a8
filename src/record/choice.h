/* Takes the best engine that is allowed here and suits the target. */
#pragma once

#include "source/engine.h"

struct engine_choice {
    /* The caller destroys it. */
    struct engine *engine;
    /* Why it cannot sample the program itself. */
    enum obstacle obstacle;
    /* "", or why a privileged user does not get the bpf engine. */
    char fallback[384];
};

/* `name` is "auto" or an engine's. `program` is the path of the command, or NULL if there is none.
 * Fills in what `settings` say of perf. */
MUST_USE struct error *engine_choose(const char *name, const char *program, bool may_preload,
                                     struct engine_settings *settings, struct engine_choice *ret);
