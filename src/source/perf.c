/* The `perf` engine: the kernel copies registers and stack into a ring. */
#include <errno.h>
#include <sys/ioctl.h>

#include "base/map.h"
#include "os/proc.h"
#include "source/attach.h"
#include "source/engine.h"
#include "source/perf_ring.h"
#include "track/perf_record.h"

#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, Linux 6.0 */

enum {
    /* The most that a record's 16-bit size allows. */
    STACK_BYTES = 65528,
    /* How often an attach looks for threads that began meanwhile. */
    MAX_THREAD_SCANS = 8,
    SAMPLE_RING_BYTES = 8 << 20,
    SWITCH_RING_BYTES = 2 << 20,
};

struct perf {
    struct engine engine;
    const struct engine_settings *settings;
    struct perf_event_attr attr;
    struct perf_rings rings;
    VEC(int) fds;
    /* From the monotonic clock to the time of day. */
    int64_t wall_offset_ns;
    uint64_t lost_records;
    /* A thread that began during an attach may have inherited events and been given its own too.
     * From then on, only the first source seen counts for each thread and CPU. */
    bool may_see_double;
    struct map first_source;
};

static void perf_destroy(struct engine *engine)
{
    struct perf *perf = (struct perf *)engine;
    VEC_FOREACH (fd, &perf->fds)
        close(*fd);
    vec_deinit(&perf->fds);
    map_deinit(&perf->first_source);
    perf_rings_deinit(&perf->rings);
    free(perf);
}

/* PERF_SAMPLE_READ is asked for only for its side effect, from Linux 6.12. Without it, a switch
 * between two profiled threads swaps their events, and a long thread loses its periods to short
 * ones. */
static struct perf_event_attr make_attr(const struct engine_settings *settings)
{
    const struct perf_event_choice *event = settings->event;
    bool kernel = settings->perf.kernel && !(event && event->user_only);
    struct perf_event_attr attr = {
        .type = event ? event->type : PERF_TYPE_SOFTWARE,
        .config = event ? event->config : PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = settings->period ? settings->period : NS_PER_SECOND / settings->frequency,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER | PERF_SAMPLE_READ |
                       (kernel ? PERF_SAMPLE_CALLCHAIN : 0),
        .sample_regs_user = PERF_REGISTER_MASK,
        .sample_stack_user = STACK_BYTES,
        .read_format = FORMAT_LOST,
        .inherit = 1,
        .inherit_stat = 1, /* each thread's count at its end */
        .exclude_user = event && event->kernel_only,
        .exclude_kernel = !kernel,
        .exclude_hv = 1,
        .exclude_callchain_user = 1,
        .mmap = 1,
        .mmap2 = 1,
        .build_id = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .context_switch = settings->follows_threads,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    /* With a fixed period, asking for it would make a software event sample every occurrence. */
    if (event && !event->counts_nanoseconds && !settings->period) {
        attr.freq = 1;
        attr.sample_freq = settings->frequency;
        attr.sample_type |= PERF_SAMPLE_PERIOD;
    }
    return attr;
}

static struct error *create(const struct engine_kind *kind, const struct engine_settings *settings,
                            size_t ring_bytes, struct engine **ret)
{
    struct perf *perf = calloc(1, sizeof(*perf));
    TRY_ALLOC(perf);
    AUTO(engine_destroy) struct engine *engine = &perf->engine;
    *engine = (struct engine){kind, NS_PER_SECOND / (int64_t)settings->frequency};
    perf->settings = settings;
    perf->attr = make_attr(settings);
    TRY(perf_rings_open(&perf->rings, ring_bytes, settings->wakeups));
    *ret = STEAL(engine);
    return NULL;
}

static struct error *perf_create(const struct engine_settings *settings, struct engine **ret)
{
    int refusal = settings->perf.refusal;
    if (refusal)
        return error_new("%s. %s", perf_refusal_reason(refusal), perf_refusal_remedy(refusal));
    if (settings->event && settings->event->needs_kernel && !settings->perf.kernel)
        return error_new("%s happens in the kernel, which this user may not sample. Run with sudo",
                         settings->event->name);
    return create(&perf_engine, settings, SAMPLE_RING_BYTES, ret);
}

static struct error *switches_create(const struct engine_settings *settings, struct engine **ret)
{
    TRY(create(&switches_engine, settings, SWITCH_RING_BYTES, ret));
    ((struct perf *)*ret)->attr = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .context_switch = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    return NULL;
}

static struct error *explain_failure(const struct perf *perf, int errnum)
{
    const struct perf_event_choice *event = perf->settings->event;
    long limit = read_number_file("/proc/sys/kernel/perf_event_max_sample_rate", LONG_MAX);
    if (errnum == EACCES || errnum == EPERM)
        return error_new("it belongs to another user, or has gained privileges. Run with sudo");
    if (errnum == EMFILE)
        return error_new("each thread takes a descriptor for each CPU. Raise 'ulimit -n'");
    if (errnum == EINVAL && perf->attr.freq && perf->attr.sample_freq > (uint64_t)limit)
        return error_new("kernel.perf_event_max_sample_rate allows at most -F %ld", limit);
    if (event && (errnum == ENOENT || errnum == EOPNOTSUPP || errnum == ENODEV))
        return error_new("this machine has no counter for %s, as is usual in a virtual machine. "
                         "Leave out -e to sample CPU time",
                         event->name);
    return error_errno(errnum, "perf_event_open failed");
}

/* Older kernels refuse the fields that they do not know. */
static bool drop_newest_feature(struct perf_event_attr *attr)
{
    if (attr->sample_type & PERF_SAMPLE_READ)
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_READ;
    else if (attr->read_format)
        attr->read_format = 0;
    else if (attr->build_id)
        attr->build_id = 0;
    else
        return false;
    return true;
}

/* A thread that has ended is no error. */
static struct error *follow_thread(struct perf *perf, uint32_t tid, bool from_exec)
{
    VEC_FOREACH (ring, &perf->rings.rings) {
        TRY_ALLOC(vec_reserve(&perf->fds, perf->fds.count + 1));
        perf->attr.disabled = 1;
        perf->attr.enable_on_exec = from_exec;
        int fd;
        do
            fd = perf_event_open(&perf->attr, tid, ring->cpu);
        while (fd < 0 && errno == EINVAL && !perf->fds.count && drop_newest_feature(&perf->attr));
        if (fd < 0)
            return errno == ESRCH ? NULL : explain_failure(perf, errno);
        perf->fds.items[perf->fds.count++] = fd;
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ||
            (!from_exec && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)))
            return error_errno(errno, "cannot start a perf event");
    }
    return NULL;
}

static struct error *perf_launch(struct engine *engine, uint32_t pid)
{
    return follow_thread((struct perf *)engine, pid, true);
}

static struct error *attach_threads(struct perf *perf, uint32_t pid, int64_t time_ns)
{
    CLEANUP(map_deinit) struct map followed = {0};
    CLEANUP(vec_deinit) id_list threads = {0};
    for (size_t scan = 0, before = SIZE_MAX; scan < MAX_THREAD_SCANS && followed.count != before;
         scan++) {
        before = followed.count;
        threads.count = 0;
        TRY(proc_list_threads(pid, &threads));
        VEC_FOREACH (tid, &threads) {
            if (map_get(&followed, *tid) != MAP_ABSENT)
                continue;
            TRY_ALLOC(map_put(&followed, *tid, 0));
            TRY(follow_thread(perf, *tid, false));
            perf->may_see_double |= scan > 0;
            TRY(attach_announce_thread(pid, *tid, time_ns, perf->settings->sink));
        }
    }
    return NULL;
}

/* The mappings are read once the events run, so that none falls between the two. */
static struct error *perf_attach(struct engine *engine, uint32_t pid)
{
    struct perf *perf = (struct perf *)engine;
    int64_t time_ns = monotonic_ns();
    TRY(attach_threads(perf, pid, time_ns));
    return attach_announce_mappings(pid, time_ns, perf->settings->sink);
}

static struct error *is_double(struct perf *perf, const struct event *event, uint32_t ring,
                               bool *ret)
{
    *ret = false;
    if (!perf->may_see_double)
        return NULL;
    for (uint32_t i = 0; event->kind == EVENT_FORK && i < perf->rings.rings.count; i++)
        map_remove(&perf->first_source, key_pair(event->tid, i));
    if (event->kind != EVENT_SAMPLE && event->kind != EVENT_THREAD_USED)
        return NULL;
    uint32_t source = event->source_id & INT32_MAX;
    uint32_t first = map_get(&perf->first_source, key_pair(event->tid, ring));
    *ret = first != MAP_ABSENT && first != source;
    TRY_ALLOC(first != MAP_ABSENT ||
              map_put(&perf->first_source, key_pair(event->tid, ring), source));
    return NULL;
}

static struct error *perf_collect(struct engine *engine, int64_t until_ns, pending_records *pending)
{
    struct perf *perf = (struct perf *)engine;
    perf->wall_offset_ns = clock_ns(CLOCK_REALTIME) - monotonic_ns();
    return perf_rings_collect(&perf->rings, &perf->attr, until_ns, pending);
}

static struct error *perf_deliver(struct engine *engine, const struct pending_record *record)
{
    struct perf *perf = (struct perf *)engine;
    struct event event;
    bool skip;
    if (!perf_record_decode(&perf->attr, record->bytes, record->size, &event))
        return NULL;
    TRY(is_double(perf, &event, record->ring, &skip));
    if (event.kind == EVENT_MAP)
        event.file.wall_time_ns = event.time_ns + perf->wall_offset_ns;
    if (event.kind == EVENT_LOST)
        perf->lost_records += event.amount;
    /* A task that has been reaped has no number. */
    if (event.kind == EVENT_LOST || (event.kind && !skip && event.pid && event.pid <= INT32_MAX))
        return perf->settings->sink->take(perf->settings->sink, &event);
    return NULL;
}

static void perf_release(struct engine *engine, int64_t until_ns)
{
    perf_rings_release(&((struct perf *)engine)->rings);
}

static void perf_stop(struct engine *engine)
{
    VEC_FOREACH (fd, &((struct perf *)engine)->fds)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

/* A record of losses is written only with the next that fits, so the last ones are read here. */
static struct engine_totals perf_totals(struct engine *engine, bool final)
{
    struct perf *perf = (struct perf *)engine;
    struct engine_totals totals = {0};
    for (size_t i = 0; final && i < perf->fds.count; i++) {
        uint64_t values[2] = {0};
        if (read(perf->fds.items[i], values, sizeof(values)) > 0) {
            totals.counted += perf->may_see_double ? 0 : (int64_t)values[0];
            totals.lost_samples += values[1];
        }
    }
    totals.lost_samples = MAX(totals.lost_samples, perf->lost_records);
    return totals;
}

const struct engine_kind perf_engine = {
    .name = "perf",
    .max_stack_bytes = STACK_BYTES,
    .create = perf_create,
    .destroy = perf_destroy,
    .launch = perf_launch,
    .attach = perf_attach,
    .collect = perf_collect,
    .deliver = perf_deliver,
    .release = perf_release,
    .stop = perf_stop,
    .totals = perf_totals,
};

const struct engine_kind switches_engine = {
    .name = "switches",
    .create = switches_create,
    .destroy = perf_destroy,
    .launch = perf_launch,
    .collect = perf_collect,
    .deliver = perf_deliver,
    .release = perf_release,
    .stop = perf_stop,
    .totals = perf_totals,
};
