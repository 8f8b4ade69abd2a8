#include "record/gpu/passes.h"

#include <sys/wait.h>

#include "base/clock.h"
#include "record/recorder.h"

struct error *gpu_passes_fork(struct gpu_passes *passes, const struct gpu_plan *plan,
                              const char *path, char *const *arguments, char *const *environment)
{
    if (plan->passes.count > 1)
        TRY_ALLOC(vec_extend_to(&passes->launches, plan->passes.count - 1));
    VEC_FOREACH (launch, &passes->launches)
        TRY(launch_fork(path, arguments, environment, launch));
    return NULL;
}

void gpu_passes_deinit(struct gpu_passes *passes)
{
    VEC_FOREACH (launch, &passes->launches)
        launch_deinit(launch);
    vec_deinit(&passes->launches);
}

struct error *gpu_passes_cancel(struct gpu_passes *passes, struct scribe *scribe)
{
    if (passes->started == passes->launches.count)
        return NULL;
    while (passes->launches.count > passes->started)
        launch_deinit(&passes->launches.items[--passes->launches.count]);
    return scribe_warn(scribe, "no counters from pass %zu on: the run before it was cut short",
                       passes->started + 2);
}

static struct error *start_next(struct gpu_passes *passes, struct collector *collector,
                                uint32_t *command_pid)
{
    struct launch *launch = &passes->launches.items[passes->started];
    /* A signal to the whole group, such as Ctrl-C, has ended those that wait. */
    if (waitpid((pid_t)launch->pid, NULL, WNOHANG))
        return gpu_passes_cancel(passes, collector->ledger.scribe);
    passes->started++;
    TRY(gpu_begin_pass(collector->gpu, passes->started));
    struct error *error = launch_exec(launch);
    if (error) {
        struct error *failure = scribe_warn(collector->ledger.scribe, "no counters of pass %zu: %s",
                                            passes->started + 1, error->message);
        error_free(error);
        return failure;
    }
    passes->is_running = true;
    *command_pid = launch->pid;
    return NULL;
}

struct error *gpu_passes_step(struct gpu_passes *passes, struct collector *collector,
                              struct engine *hooks, int first_status, uint32_t *command_pid)
{
    if (!passes->is_running)
        return start_next(passes, collector, command_pid);
    nanosleep(&(struct timespec){0, RECORDER_STEP_MS * NS_PER_MS}, NULL);
    int status = 0;
    pid_t ended = waitpid((pid_t)*command_pid, &status, WNOHANG);
    int64_t now_ns = monotonic_ns();
    TRY(collector_drain(collector, &hooks, 1, now_ns));
    TRY(gpu_step(collector->gpu, now_ns));
    if (!ended)
        return NULL;

    passes->is_running = false;
    *command_pid = 0;
    hooks->kind->stop(hooks);
    struct scribe *scribe = collector->ledger.scribe;
    if (ended < 0 || shell_status(status) != first_status)
        TRY(scribe_warn(scribe,
                        "pass %zu did not end as the first did; its counts may be of other "
                        "work",
                        passes->started + 1));
    return gpu_finish(collector->gpu);
}
