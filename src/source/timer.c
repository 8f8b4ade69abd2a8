/* The recorder's side of the `timer` engine; the other is in target/. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "os/proc.h"
#include "source/engine.h"
#include "source/pacer.h"
#include "source/timer_record.h"
#include "wire/environment.h"

/* In place of the index of one of the pacer's rings. */
#define FROM_LANE UINT32_MAX

enum {
    MIN_LANES = 8,
    FIRST_UNKNOWN_STACK_BYTES = 64 << 10,
};

/* The library is part of the program, which thus works wherever it is copied to. */
extern const char preload_library[];
extern const size_t preload_library_size;

struct lane_reader {
    uint32_t consumed;
    /* The lane's state at the last drain. */
    uint64_t seen;
};

struct timer {
    struct engine engine;
    int library_fd, channel_fd;
    struct preload_paths paths;
    struct channel *channel;
    uint32_t lane_count, unknown_stack_bytes;
    int64_t start_ns;
    struct lane_reader lanes[MAX_LANES];
    pending_records pending;
    struct pacer pacer;
};

static void timer_destroy(struct engine *engine)
{
    struct timer *timer = (struct timer *)engine;
    if (timer->channel) {
        timer->channel->closed = true;
        munmap(timer->channel, channel_size(timer->lane_count));
    }
    close_cleanup(&timer->library_fd);
    close_cleanup(&timer->channel_fd);
    vec_deinit(&timer->pending);
    pacer_deinit(&timer->pacer);
    free(timer);
}

/* `ulimit -f` counts for memory files too, and would end us with SIGXFSZ. */
static int set_size(int fd, size_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_max < size)
        return EFBIG;
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    int errnum = ftruncate(fd, (off_t)size) ? errno : 0;
    setrlimit(RLIMIT_FSIZE, &limit);
    return errnum;
}

/* Other processes open it as /proc/PID/fd/N, so it needs no folder and leaves nothing behind. */
static struct error *create_memory_file(const char *name, size_t size, int *ret_fd,
                                        void **ret_bytes, char ret_path[PRELOAD_PATH_BYTES])
{
    int fd = *ret_fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int errnum = fd < 0 ? errno : set_size(fd, size);
    if (errnum == EFBIG)
        return error_new("'ulimit -f' forbids its %zu MiB of shared memory", (size >> 20) + 1);
    void *bytes = errnum ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        return error_errno(errnum ? errnum : errno, "cannot create shared memory");
    *ret_bytes = bytes;
    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
    snprintf(ret_path, PRELOAD_PATH_BYTES, "/proc/%d/fd/%d", getpid(), fd);
    return NULL;
}

/* Does what the loader will do, which would otherwise complain in the program's name. */
static struct error *check_loadable(const char *path, const struct stat *expected)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) || status.st_ino != expected->st_ino)
        return error_new("it needs /proc, mounted for this PID namespace");
    void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (code == MAP_FAILED)
        return error_errno(errno, "cannot run code from a memory file");
    munmap(code, 1);
    return NULL;
}

static struct error *publish_library(struct timer *timer, struct stat *ret_status)
{
    void *bytes;
    TRY(create_memory_file(LIBRARY_FILE_NAME, preload_library_size, &timer->library_fd, &bytes,
                           timer->paths.library));
    memcpy(bytes, preload_library, preload_library_size);
    munmap(bytes, preload_library_size);
    fcntl(timer->library_fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SEAL);
    fstat(timer->library_fd, ret_status);
    return check_loadable(timer->paths.library, ret_status);
}

static struct error *timer_create_engine(const struct engine_settings *settings,
                                         struct engine **ret)
{
    struct timer *timer = calloc(1, sizeof(*timer));
    TRY_ALLOC(timer);
    AUTO(engine_destroy) struct engine *engine = &timer->engine;
    engine->kind = &timer_engine;
    timer->library_fd = timer->channel_fd = -1;
    timer->start_ns = monotonic_ns();
    int64_t period_ns = NS_PER_SECOND / (int64_t)settings->frequency;
    int64_t tick_ns = kernel_tick_ns();
    engine->interval_ns = MAX(period_ns, tick_ns);

    pacer_init(&timer->pacer, !settings->perf.refusal, engine->interval_ns);

    struct stat library;
    TRY(publish_library(timer, &library));
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    timer->lane_count = MIN(MAX(2 * cpus, MIN_LANES), MAX_LANES);
    TRY(create_memory_file("stackheat-channel", channel_size(timer->lane_count), &timer->channel_fd,
                           (void **)&timer->channel, timer->paths.channel));
    struct channel *channel = timer->channel;
    channel->magic = CHANNEL_MAGIC;
    channel->lane_count = timer->lane_count;
    channel->perf_adopts = settings->perf_adopts;
    channel->period_ns = period_ns;
    channel->interval_ns = engine->interval_ns;
    channel->library_device = library.st_dev;
    channel->library_inode = library.st_ino;
    channel->unknown_stack_bytes = timer->unknown_stack_bytes = FIRST_UNKNOWN_STACK_BYTES;
    *ret = STEAL(engine);
    return NULL;
}

static struct error *timer_environment(struct engine *engine, char ***ret)
{
    void *storage = malloc(environment_storage_size(environ));
    TRY_ALLOC(storage);
    *ret = environment_add(environ, &((struct timer *)engine)->paths, storage);
    return NULL;
}

static void timer_copy_more(struct engine *engine)
{
    struct timer *timer = (struct timer *)engine;
    timer->unknown_stack_bytes = MIN(2 * timer->unknown_stack_bytes, MAX_STACK_BYTES);
    timer->channel->unknown_stack_bytes = timer->unknown_stack_bytes;
}

static struct error *collect_lane(struct timer *timer, uint32_t lane, int64_t until_ns)
{
    struct lane_reader *reader = &timer->lanes[lane];
    _Atomic uint64_t *shared = &timer->channel->lanes[lane].state;
    uint64_t state = atomic_load_explicit(shared, memory_order_acquire), expected = state;
    if (state == reader->seen && lane_owner(state) && !process_exists(lane_owner(state)))
        atomic_compare_exchange_strong(shared, &expected, lane_committed(state));
    reader->seen = state;

    uint32_t end = MIN(lane_committed(state), LANE_BYTES);
    while (reader->consumed + sizeof(struct record_header) <= end) {
        const char *bytes = lane_data(timer->channel, lane) + reader->consumed;
        struct record_header header;
        memcpy(&header, bytes, sizeof(header));
        if (header.size < sizeof(header) || header.size % 8 || header.size > end - reader->consumed)
            break;
        if (!record_is_due(header.time_ns, until_ns))
            return NULL;
        int64_t time_ns = MAX(MIN(header.time_ns, until_ns), timer->start_ns);
        TRY_ALLOC(pending_add(&timer->pending, time_ns, FROM_LANE, bytes, header.size));
        reader->consumed += header.size;
    }
    /* This passes over whatever a stray write has damaged. */
    reader->consumed = end;
    return NULL;
}

static struct error *timer_drain(struct engine *engine, int64_t until_ns, struct event_sink *sink)
{
    struct timer *timer = (struct timer *)engine;
    struct pacer *pacer = &timer->pacer;
    pacer->next = sink;
    TRY(pacer_collect(pacer, until_ns, &timer->pending));
    for (uint32_t lane = 0; lane < timer->lane_count; lane++)
        TRY(collect_lane(timer, lane, until_ns));
    pending_sort(&timer->pending);
    VEC_FOREACH (record, &timer->pending)
        TRY(record->ring == FROM_LANE
                ? timer_record_deliver(record->bytes, record->size, record->time_ns,
                                       engine->interval_ns, &pacer->sink)
                : pacer_deliver(pacer, record));
    pacer_release(pacer, until_ns);

    for (uint32_t lane = 0; lane < timer->lane_count; lane++) {
        uint64_t emptied = lane_state(0, timer->lanes[lane].consumed);
        if (emptied &&
            atomic_compare_exchange_strong(&timer->channel->lanes[lane].state, &emptied, 0))
            timer->lanes[lane].consumed = 0;
    }
    return NULL;
}

static void timer_stop(struct engine *engine)
{
    ((struct timer *)engine)->channel->closed = true;
}

static struct engine_totals timer_totals(struct engine *engine, bool final)
{
    return (struct engine_totals){((struct timer *)engine)->channel->lost_samples};
}

const struct engine_kind timer_engine = {
    .name = "timer",
    .max_stack_bytes = MAX_STACK_BYTES,
    .create = timer_create_engine,
    .destroy = timer_destroy,
    .environment = timer_environment,
    .copy_more = timer_copy_more,
    .drain = timer_drain,
    .stop = timer_stop,
    .totals = timer_totals,
};
