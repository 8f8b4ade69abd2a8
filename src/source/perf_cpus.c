/* The `perf` engine for a cgroup or the whole system: events on each CPU, and not on each thread.
 */
#include <errno.h>
#include <fcntl.h>

#include "os/capabilities.h"
#include "source/attach.h"
#include "source/perf_events.h"
#include "track/perf_record.h"

/* How often it looks for CPUs that have come online. */
#define CPU_CHECK_NS (500 * NS_PER_MS)

struct cpu {
    /* None is open while the CPU is offline. */
    struct perf_events events;
    /* At the last check. */
    int64_t count;
};

struct perf_cpus {
    struct engine engine;
    const struct engine_settings *settings;
    struct perf_rings rings;
    /* One for each ring. */
    VEC(struct cpu) cpus;
    /* -1 unless the kernel is to pick out a cgroup. */
    int cgroup_fd;
    bool is_running;
    int64_t checked_ns, wall_offset_ns;
    uint64_t lost_records;
};

static void cpus_destroy(struct engine *engine)
{
    struct perf_cpus *perf = (struct perf_cpus *)engine;
    VEC_FOREACH (cpu, &perf->cpus)
        perf_events_deinit(&cpu->events);
    vec_deinit(&perf->cpus);
    perf_rings_deinit(&perf->rings);
    close_cleanup(&perf->cgroup_fd);
    free(perf);
}

static struct error *check_access(const struct engine_settings *settings)
{
    int refusal = settings->perf.refusal;
    if (refusal)
        return error_new("%s. %s", perf_refusal_reason(refusal), perf_refusal_remedy(refusal));
    if (!has_capability(CAP_PERFMON) && !has_capability(CAP_SYS_ADMIN) &&
        read_number_file("/proc/sys/kernel/perf_event_paranoid", 2) > 0)
        return error_new("only a privileged user may sample whole CPUs, as --cgroup and --all do. "
                         "Run with sudo");
    return settings->events ? sampled_events_check(settings->events, settings->perf) : NULL;
}

static struct error *open_cgroup(const struct cgroup *cgroup, int *ret)
{
    if (!cgroup->events)
        return error_new("it takes a cgroup of version 2 or of the perf_event controller, which "
                         "%s is not",
                         cgroup->members);
    *ret = open(cgroup->events, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *ret < 0 ? error_errno(errno, "cannot open %s", cgroup->events) : NULL;
}

static struct error *cpus_create(const struct engine_settings *settings, struct engine **ret)
{
    TRY(check_access(settings));
    struct perf_cpus *perf = malloc(sizeof(*perf));
    TRY_ALLOC(perf);
    *perf = (struct perf_cpus){
        {&perf_cpus_engine, NS_PER_SECOND / (int64_t)settings->frequency, .gives_estimates = true},
        settings,
        .cgroup_fd = -1};
    AUTO(engine_destroy) struct engine *engine = &perf->engine;
    if (settings->target == TARGET_CGROUP && !settings->program_fd)
        TRY(open_cgroup(settings->cgroup, &perf->cgroup_fd));
    TRY(perf_rings_open(&perf->rings, perf_events_ring_bytes(settings), settings->wakeups));
    TRY_ALLOC(vec_extend_to(&perf->cpus, perf->rings.rings.count));
    *ret = STEAL(engine);
    return NULL;
}

static struct error *open_cpu(struct perf_cpus *perf, size_t index)
{
    struct cpu *cpu = &perf->cpus.items[index];
    perf_events_deinit(&cpu->events);
    perf_events_init(&cpu->events, perf->settings);
    cpu->count = 0;
    return perf_events_follow_cpu(&cpu->events, &perf->rings.rings.items[index], perf->cgroup_fd);
}

static struct error *announce(struct perf_cpus *perf, const struct event *event)
{
    const struct engine_settings *settings = perf->settings;
    if (settings->program_fd || tracker_find(settings->tracker, event->pid))
        return NULL;
    TRY(attach_announce_stranger(settings->tracker, event, settings->sink));
    CLEANUP(vec_deinit) id_list threads = {0};
    TRY(proc_list_threads(event->pid, &threads));
    VEC_FOREACH (tid, &threads)
        TRY(attach_announce_thread(event->pid, *tid, event->time_ns, settings->sink));
    return NULL;
}

static struct error *cpus_start(struct engine *engine)
{
    struct perf_cpus *perf = (struct perf_cpus *)engine;
    const struct engine_settings *settings = perf->settings;
    for (size_t i = 0; i < perf->cpus.count; i++)
        TRY(open_cpu(perf, i));
    perf->is_running = true;
    perf->checked_ns = monotonic_ns();
    if (settings->program_fd)
        return NULL;
    CLEANUP(vec_deinit) id_list pids = {0};
    TRY(settings->target == TARGET_CGROUP ? cgroup_list_processes(settings->cgroup, &pids)
                                          : proc_list_processes(&pids));
    VEC_FOREACH (pid, &pids)
        TRY(announce(perf, &(struct event){.time_ns = perf->checked_ns, *pid}));
    return NULL;
}

/* An event stays dead once its CPU has been offline, and only its standing still shows that. One
 * that has had nothing to count loses little by being opened anew. */
static struct error *revive_cpus(struct perf_cpus *perf)
{
    for (size_t i = 0; i < perf->cpus.count; i++) {
        struct cpu *cpu = &perf->cpus.items[i];
        int64_t before = cpu->count;
        cpu->count = perf_events_read(&cpu->events).counted[0];
        TRY(cpu->count == before ? open_cpu(perf, i) : NULL);
    }
    return NULL;
}

static struct error *cpus_collect(struct engine *engine, int64_t until_ns, pending_records *pending)
{
    struct perf_cpus *perf = (struct perf_cpus *)engine;
    if (perf->is_running && until_ns - perf->checked_ns >= CPU_CHECK_NS) {
        perf->checked_ns = until_ns;
        TRY(revive_cpus(perf));
    }
    perf->wall_offset_ns = clock_ns(CLOCK_REALTIME) - monotonic_ns();
    return perf_rings_collect(&perf->rings, &perf->cpus.items->events.attr, until_ns, pending);
}

static struct error *cpus_deliver(struct engine *engine, const struct pending_record *record)
{
    struct perf_cpus *perf = (struct perf_cpus *)engine;
    const struct perf_events *events = &perf->cpus.items[record->ring].events;
    struct event event;
    if (!perf_record_decode(&events->attr, record->bytes, record->size, &event))
        return NULL;
    event.sampled_event = perf_events_index(events, event.source_id);
    if (event.kind == EVENT_MAP)
        event.file.wall_time_ns = event.time_ns + perf->wall_offset_ns;
    if (event.kind == EVENT_LOST)
        perf->lost_records += event.amount;
    /* Neither has a task that has been reaped a number, nor one outside our PID namespace. */
    if (!event.kind || event.kind == EVENT_LOST || !event.pid || event.pid > INT32_MAX)
        return NULL;
    if (event.kind != EVENT_FORK)
        TRY(announce(perf, &event));
    return perf->settings->sink->take(perf->settings->sink, &event);
}

static void cpus_release(struct engine *engine, int64_t until_ns)
{
    perf_rings_release(&((struct perf_cpus *)engine)->rings);
}

static void cpus_stop(struct engine *engine)
{
    struct perf_cpus *perf = (struct perf_cpus *)engine;
    perf->is_running = false;
    VEC_FOREACH (cpu, &perf->cpus)
        perf_events_stop(&cpu->events);
}

/* What the events have counted is partly that of others. */
static struct engine_totals cpus_totals(struct engine *engine, bool final)
{
    return (struct engine_totals){((struct perf_cpus *)engine)->lost_records};
}

const struct engine_kind perf_cpus_engine = {
    .name = "perf",
    .max_stack_bytes = PERF_STACK_BYTES,
    .create = cpus_create,
    .destroy = cpus_destroy,
    .start = cpus_start,
    .collect = cpus_collect,
    .deliver = cpus_deliver,
    .release = cpus_release,
    .stop = cpus_stop,
    .totals = cpus_totals,
};
