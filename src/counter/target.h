/* What is counted. */
#pragma once

#include "os/proc.h"

enum target_kind {
    TARGET_COMMAND,
    TARGET_PROCESSES,
    TARGET_CGROUP,
    TARGET_SYSTEM,
};

static inline bool target_is_tasks(enum target_kind kind)
{
    return kind == TARGET_COMMAND || kind == TARGET_PROCESSES;
}
