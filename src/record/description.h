/* The facts that a recording begins with. They hold no environment variable. */
#pragma once

#include "model/run_info.h"
#include "os/proc.h"
#include "source/engine.h"

/* `command` is NULL for an attach to `pids`. The first sets only the fact that names the target. */
MUST_USE struct error *describe_target(char *const *command, const id_list *pids,
                                       struct run_info *ret);
MUST_USE struct error *describe_recording(char *const *command, const id_list *pids,
                                          const struct engine *engine,
                                          const struct engine_settings *settings,
                                          struct run_info *ret);
