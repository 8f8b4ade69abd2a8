/* The moments in the life of a GPU command. */
#pragma once

#include "base/macros.h"
#include "model/item.h"

/* In order. With GPU_NO_STAGES, it counts as queued and submitted when its call began. */
struct gpu_stages {
    int64_t call_ns, queued_ns, submitted_ns, begin_ns, end_ns;
};

/* A file may hold any number. This is about nine years, and keeps the arithmetic in range. */
static inline int64_t gpu_stage_length(int64_t length_ns)
{
    return MIN(MAX(length_ns, 0), INT64_C(1) << 58);
}

/* A barrier does no work, however long the runtime says that it ran. */
static inline int64_t gpu_busy_ns(const struct item *item)
{
    return item->gpu_command.kind == GPU_BARRIER ? 0 : item->duration_ns;
}

static inline struct gpu_stages gpu_stages_of(const struct item *item)
{
    const struct gpu_command *command = &item->gpu_command;
    struct gpu_stages at = {.begin_ns = item->time_ns, .end_ns = item->time_ns + item->duration_ns};
    at.submitted_ns = at.begin_ns - gpu_stage_length(command->submitted_ns);
    at.queued_ns = at.submitted_ns - gpu_stage_length(command->queued_ns);
    at.call_ns = at.queued_ns - gpu_stage_length(command->call_ns);
    if (command->flags & GPU_NO_STAGES)
        at.queued_ns = at.submitted_ns = at.call_ns;
    return at;
}
