/* The recorder's side of the preloaded library, with its timer or without; the other is in target/.
 */
#include "os/proc.h"
#include "source/engine.h"
#include "source/pacer.h"
#include "source/timer_files.h"
#include "source/timer_record.h"

/* In place of the index of one of the pacer's rings. */
#define FROM_LANE MAX_RING

enum {
    FIRST_UNKNOWN_STACK_BYTES = 64 << 10,
    PREFETCH_BYTES = 2048,
};

struct lane_reader {
    uint32_t consumed;
    /* The lane's state at the last drain. */
    uint64_t seen;
};

struct timer {
    struct engine engine;
    struct timer_files files;
    uint32_t unknown_stack_bytes;
    int64_t start_ns;
    struct lane_reader lanes[MAX_LANES];
    struct pacer pacer;
};

static void timer_destroy(struct engine *engine)
{
    struct timer *timer = (struct timer *)engine;
    timer_files_deinit(&timer->files);
    pacer_deinit(&timer->pacer);
    free(timer);
}

static struct error *timer_create_engine(const struct engine_settings *settings,
                                         struct engine **ret)
{
    struct timer *timer = calloc(1, sizeof(*timer));
    TRY_ALLOC(timer);
    AUTO(engine_destroy) struct engine *engine = &timer->engine;
    engine->kind = &timer_engine;
    timer->start_ns = monotonic_ns();
    int64_t period_ns = NS_PER_SECOND / (int64_t)settings->frequency;
    int64_t tick_ns = kernel_tick_ns();
    engine->interval_ns = MAX(period_ns, tick_ns);

    pacer_init(&timer->pacer, !settings->perf.refusal, engine->interval_ns);
    timer->pacer.next = settings->sink;

    TRY(timer_files_create(settings->heap_spacing, &timer->files));
    struct channel *channel = timer->files.channel;
    channel->perf_adopts = settings->perf_adopts;
    channel->follows_threads = settings->follows_threads && settings->perf.refusal;
    channel->period_ns = period_ns;
    channel->interval_ns = engine->interval_ns;
    channel->unknown_stack_bytes = timer->unknown_stack_bytes = FIRST_UNKNOWN_STACK_BYTES;
    *ret = STEAL(engine);
    return NULL;
}

static struct error *hooks_create(const struct engine_settings *settings, struct engine **ret)
{
    TRY(timer_create_engine(settings, ret));
    (*ret)->kind = &hooks_engine;
    ((struct timer *)*ret)->files.channel->hooks_only = true;
    ((struct timer *)*ret)->files.channel->perf_adopts = true;
    return NULL;
}

struct timer_files *hooks_files(struct engine *engine)
{
    return &((struct timer *)engine)->files;
}

static struct error *timer_environment(struct engine *engine, char ***ret)
{
    void *storage = malloc(environment_storage_size(environ));
    TRY_ALLOC(storage);
    *ret = environment_add(environ, &((struct timer *)engine)->files.paths, storage);
    return NULL;
}

static void timer_copy_more(struct engine *engine)
{
    struct timer *timer = (struct timer *)engine;
    timer->unknown_stack_bytes = MIN(2 * timer->unknown_stack_bytes, MAX_STACK_BYTES);
    timer->files.channel->unknown_stack_bytes = timer->unknown_stack_bytes;
}

static void timer_share_plan(struct engine *engine, uint32_t pid, const struct walk_plan *plan)
{
    struct channel *channel = ((struct timer *)engine)->files.channel;
    struct shared_plan *shared = &channel->plans[pid % SHARED_PLANS];
    shared->pid = 0;
    shared->plan = *plan;
    shared->pid = pid;
    channel->has_plans = true;
}

static struct error *collect_lane(struct timer *timer, uint32_t lane, int64_t until_ns,
                                  pending_records *pending)
{
    struct lane_reader *reader = &timer->lanes[lane];
    _Atomic uint64_t *shared = &timer->files.channel->lanes[lane].state;
    uint64_t state = atomic_load_explicit(shared, memory_order_acquire), expected = state;
    if (state == reader->seen && lane_owner(state) && !process_exists(lane_owner(state)))
        atomic_compare_exchange_strong(shared, &expected, lane_committed(state));
    reader->seen = state;

    uint32_t end = MIN(lane_committed(state), LANE_BYTES);
    while (reader->consumed + sizeof(struct record_header) <= end) {
        const char *bytes = lane_data(timer->files.channel, lane) + reader->consumed;
        /* Each header tells where the next is, so the processor cannot fetch ahead by itself. */
        __builtin_prefetch(bytes + PREFETCH_BYTES);
        struct record_header header;
        memcpy(&header, bytes, sizeof(header));
        if (header.size < sizeof(header) || header.size % 8 || header.size > end - reader->consumed)
            break;
        if (!record_is_due(header.time_ns, until_ns))
            return NULL;
        int64_t time_ns = MAX(MIN(header.time_ns, until_ns), timer->start_ns);
        TRY_ALLOC(pending_add(pending, time_ns, FROM_LANE, bytes, header.size));
        reader->consumed += header.size;
    }
    /* This passes over whatever a stray write has damaged. */
    reader->consumed = end;
    return NULL;
}

static struct error *timer_collect(struct engine *engine, int64_t until_ns,
                                   pending_records *pending)
{
    struct timer *timer = (struct timer *)engine;
    TRY(pacer_collect(&timer->pacer, until_ns, pending));
    for (uint32_t lane = 0; lane < timer->files.lane_count; lane++)
        TRY(collect_lane(timer, lane, until_ns, pending));
    return NULL;
}

static struct error *timer_deliver(struct engine *engine, const struct pending_record *record)
{
    struct pacer *pacer = &((struct timer *)engine)->pacer;
    if (record->ring != FROM_LANE)
        return pacer_deliver(pacer, record);
    return timer_record_deliver(record->bytes, record->size, record->time_ns, engine->interval_ns,
                                &pacer->sink);
}

static void timer_release(struct engine *engine, int64_t until_ns)
{
    struct timer *timer = (struct timer *)engine;
    pacer_release(&timer->pacer, until_ns);
    for (uint32_t lane = 0; lane < timer->files.lane_count; lane++) {
        uint64_t emptied = lane_state(0, timer->lanes[lane].consumed);
        if (emptied &&
            atomic_compare_exchange_strong(&timer->files.channel->lanes[lane].state, &emptied, 0))
            timer->lanes[lane].consumed = 0;
    }
}

static void timer_stop(struct engine *engine)
{
    ((struct timer *)engine)->files.channel->closed = true;
}

static struct engine_totals timer_totals(struct engine *engine, bool final)
{
    const struct channel *channel = ((struct timer *)engine)->files.channel;
    return (struct engine_totals){channel->lost_samples, channel->lost_annotations};
}

const struct engine_kind timer_engine = {
    .name = "timer",
    .max_stack_bytes = MAX_STACK_BYTES,
    .create = timer_create_engine,
    .destroy = timer_destroy,
    .environment = timer_environment,
    .copy_more = timer_copy_more,
    .share_plan = timer_share_plan,
    .collect = timer_collect,
    .deliver = timer_deliver,
    .release = timer_release,
    .stop = timer_stop,
    .totals = timer_totals,
};

const struct engine_kind hooks_engine = {
    .name = "hooks",
    .max_stack_bytes = MAX_STACK_BYTES,
    .create = hooks_create,
    .destroy = timer_destroy,
    .environment = timer_environment,
    .copy_more = timer_copy_more,
    .share_plan = timer_share_plan,
    .collect = timer_collect,
    .deliver = timer_deliver,
    .release = timer_release,
    .stop = timer_stop,
    .totals = timer_totals,
};
