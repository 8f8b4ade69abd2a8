/* Runs the command again for each further pass of counters, once the recording proper has stopped.
 * Every run is forked beforehand and waits, so that all begin as the first does. */
#pragma once

#include "record/gpu/gpu.h"
#include "record/launch.h"

/* A zeroed one has no runs. */
struct gpu_passes {
    /* That of pass N + 1 is at N. */
    VEC(struct launch) launches;
    /* How many of them have been started, and whether the last of those still runs. */
    size_t started;
    bool is_running;
};

/* Call it before the command itself is forked. The arguments are those of launch_fork(). */
MUST_USE struct error *gpu_passes_fork(struct gpu_passes *passes, const struct gpu_plan *plan,
                                       const char *path, char *const *arguments,
                                       char *const *environment);
void gpu_passes_deinit(struct gpu_passes *passes);

static inline bool gpu_passes_remain(const struct gpu_passes *passes)
{
    return passes->is_running || passes->started < passes->launches.count;
}

/* Starts no further run, and warns of those that are left out. */
MUST_USE struct error *gpu_passes_cancel(struct gpu_passes *passes, struct scribe *scribe);

/* Starts the next run, or takes in a moment of the current one. `*command_pid` follows the runs.
 * A run that ends with another status than `first_status` is warned of. */
MUST_USE struct error *gpu_passes_step(struct gpu_passes *passes, struct collector *collector,
                                       struct engine *hooks, int first_status,
                                       uint32_t *command_pid);
