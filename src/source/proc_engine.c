/* The `proc` engine takes no samples. It lets --wall attach where perf_event_open is refused. */
#include "os/proc.h"
#include "source/attach.h"
#include "source/engine.h"

struct proc {
    struct engine engine;
    struct event_sink *sink;
};

static struct error *proc_create(const struct engine_settings *settings, struct engine **ret)
{
    struct proc *proc = malloc(sizeof(*proc));
    TRY_ALLOC(proc);
    *proc = (struct proc){{&proc_engine, kernel_tick_ns()}, settings->sink};
    *ret = &proc->engine;
    return NULL;
}

static void proc_destroy(struct engine *engine)
{
    free(engine);
}

static struct error *proc_attach(struct engine *engine, uint32_t pid)
{
    struct event_sink *sink = ((struct proc *)engine)->sink;
    int64_t time_ns = monotonic_ns();
    CLEANUP(vec_deinit) id_list threads = {0};
    TRY(proc_list_threads(pid, &threads));
    VEC_FOREACH (tid, &threads)
        TRY(attach_announce_thread(pid, *tid, time_ns, sink));
    return attach_announce_mappings(pid, time_ns, sink);
}

static struct error *proc_collect(struct engine *engine, int64_t until_ns, pending_records *pending)
{
    return NULL;
}

static void proc_release(struct engine *engine, int64_t until_ns)
{
}

static void proc_stop(struct engine *engine)
{
}

static struct engine_totals proc_totals(struct engine *engine, bool final)
{
    return (struct engine_totals){0};
}

const struct engine_kind proc_engine = {
    .name = "proc",
    .create = proc_create,
    .destroy = proc_destroy,
    .attach = proc_attach,
    .collect = proc_collect,
    .release = proc_release,
    .stop = proc_stop,
    .totals = proc_totals,
};
