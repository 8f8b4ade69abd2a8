#include "record/scribe.h"

#include <pthread.h>
#include <stdarg.h>

#include "base/clock.h"
#include "store/writer.h"

/* Samples are named in batches, which is easier on the caches; every other batch ends a block. */
#define BATCH_NS (200 * NS_PER_MS)
#define BLOCK_NS (2 * BATCH_NS)
#define BATCH_BYTES (MAX_BACKLOG_BYTES / 8)

/* What passes from the other thread to the scribe's. */
struct mailbox {
    /* Each a struct scribe_entry, then its user and its kernel addresses. */
    struct buffer entries;
    struct run_info notes;
    int64_t time_ns;
    uint64_t lost_samples;
    bool closed;
};

struct scribe {
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Guarded by the lock. */
    struct mailbox inbox;
    bool batch_ready, ended;
    struct error *error;

    /* The other thread's. */
    int64_t batch_start_ns;

    /* The scribe's thread's. */
    struct mailbox batch;
    struct profile profile;
    struct namer *namer;
    struct recording_writer *writer;
    bool measures_cpu;
    uint32_t amount_type, count_type, unsampled_frame;
    int64_t block_start_ns;
};

static struct error *write_entry(struct scribe *scribe, const struct scribe_entry *entry)
{
    struct sample_value values[] = {{scribe->amount_type, (double)entry->amount},
                                    {scribe->count_type, entry->ticks}};
    struct sample sample = {entry->time_ns, .value_count = entry->ticks ? 2 : 1, .values = values};
    TRY(profile_add_task(&scribe->profile, &entry->program, entry->tid, entry->thread_name,
                         &sample.thread));
    const uint32_t *frames = &scribe->unsampled_frame;
    size_t depth = 1;
    if (entry->ticks)
        TRY(namer_name_stack(scribe->namer, &entry->stack, entry->ticks, &frames, &depth));
    if (scribe->measures_cpu)
        scribe->profile.run
            .quality[entry->ticks ? QUALITY_SAMPLED_CPU_NS : QUALITY_UNSAMPLED_CPU_NS] +=
            entry->amount;
    return recording_writer_add(scribe->writer, &sample, frames, depth);
}

static struct error *copy_notes(const struct run_info *notes, struct run_info *run)
{
    VEC_FOREACH (fact, &notes->facts)
        TRY(run_info_set_fact(run, fact->key, fact->value));
    VEC_FOREACH (warning, &notes->warnings)
        TRY(run_info_warn(run, "%s", *warning));
    return NULL;
}

static struct error *write_batch(struct scribe *scribe)
{
    struct mailbox *batch = &scribe->batch;
    struct run_info *run = &scribe->profile.run;
    for (struct cursor at = cursor_over(batch->entries.data, batch->entries.size);
         cursor_left(&at);) {
        struct scribe_entry entry;
        cursor_copy(&at, sizeof(entry), &entry);
        entry.stack.user = cursor_bytes(&at, entry.stack.user_depth * sizeof(*entry.stack.user));
        entry.stack.kernel = cursor_bytes(&at, entry.stack.kernel_depth * sizeof(uint64_t));
        TRY(write_entry(scribe, &entry));
    }
    TRY(copy_notes(&batch->notes, run));
    run->quality[QUALITY_LOST_SAMPLES] = batch->lost_samples;

    if (batch->closed)
        return recording_writer_finish(scribe->writer, batch->time_ns);
    if (batch->time_ns - scribe->block_start_ns < BLOCK_NS)
        return NULL;
    scribe->block_start_ns = batch->time_ns;
    return recording_writer_flush(scribe->writer, batch->time_ns);
}

static void take_batch(struct scribe *scribe)
{
    struct buffer spare = scribe->batch.entries;
    spare.size = 0;
    run_info_deinit(&scribe->batch.notes);
    pthread_mutex_lock(&scribe->lock);
    while (!scribe->batch_ready)
        pthread_cond_wait(&scribe->changed, &scribe->lock);
    scribe->batch_ready = false;
    scribe->batch = scribe->inbox;
    scribe->inbox.entries = spare;
    scribe->inbox.notes = (struct run_info){0};
    pthread_mutex_unlock(&scribe->lock);
}

static void *run(void *argument)
{
    struct scribe *scribe = argument;
    struct error *error;
    do {
        take_batch(scribe);
        error = write_batch(scribe);
    } while (!error && !scribe->batch.closed);
    pthread_mutex_lock(&scribe->lock);
    scribe->error = error;
    scribe->ended = true;
    pthread_cond_broadcast(&scribe->changed);
    pthread_mutex_unlock(&scribe->lock);
    return NULL;
}

static struct error *describe_run(struct scribe *scribe, const struct scribe_settings *settings)
{
    struct profile *profile = &scribe->profile;
    char count_name[128];
    snprintf(count_name, sizeof(count_name), "%s-samples",
             settings->event ? settings->event : "cpu");
    scribe->measures_cpu = !settings->event;
    TRY(profile_add_value_type(profile, settings->event ? settings->event : VALUE_CPU_TIME,
                               !settings->event || settings->event_in_nanoseconds ? UNIT_NANOSECONDS
                                                                                  : UNIT_COUNT,
                               &scribe->amount_type));
    TRY(profile_add_value_type(profile, count_name, UNIT_COUNT, &scribe->count_type));
    TRY(copy_notes(settings->description, &profile->run));
    return profile_add_named_frame(profile, MARKER_UNSAMPLED, FRAME_MARKER,
                                   &scribe->unsampled_frame);
}

struct error *scribe_create(const struct scribe_settings *settings, struct scribe **ret)
{
    AUTO(scribe_destroy) struct scribe *scribe = calloc(1, sizeof(*scribe));
    TRY_ALLOC(scribe);
    pthread_mutex_init(&scribe->lock, NULL);
    pthread_cond_init(&scribe->changed, NULL);
    scribe->inbox.time_ns = scribe->batch_start_ns = scribe->block_start_ns = settings->start_ns;
    TRY(profile_init(&scribe->profile));
    TRY(describe_run(scribe, settings));
    TRY(namer_create(&scribe->profile, true, &scribe->namer));
    TRY(recording_writer_create(settings->fd, settings->file_name, &scribe->profile,
                                settings->start_ns, &scribe->writer));
    int errnum = pthread_create(&scribe->thread, NULL, run, scribe);
    if (errnum)
        return error_errno(errnum, "cannot start a thread");
    scribe->has_thread = true;
    *ret = STEAL(scribe);
    return NULL;
}

static void mailbox_deinit(struct mailbox *mailbox)
{
    buffer_deinit(&mailbox->entries);
    run_info_deinit(&mailbox->notes);
}

void scribe_destroy(struct scribe *scribe)
{
    if (!scribe)
        return;
    if (scribe->has_thread) {
        namer_cancel_downloads(scribe->namer);
        scribe_close(scribe);
        pthread_join(scribe->thread, NULL);
    }
    error_free(scribe->error);
    mailbox_deinit(&scribe->inbox);
    mailbox_deinit(&scribe->batch);
    recording_writer_destroy(scribe->writer);
    namer_destroy(scribe->namer);
    profile_deinit(&scribe->profile);
    free(scribe);
}

static void unlock(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}
/* Holds the lock to the end of the scope. */
#define HOLD_LOCK(scribe)                                                                          \
    pthread_mutex_lock(&(scribe)->lock);                                                           \
    CLEANUP(unlock) __attribute__((unused)) pthread_mutex_t *held = &(scribe)->lock

static void hand_over(struct scribe *scribe)
{
    scribe->batch_ready = true;
    pthread_cond_broadcast(&scribe->changed);
}

struct error *scribe_add(struct scribe *scribe, const struct scribe_entry *entry, bool *ret_taken)
{
    HOLD_LOCK(scribe);
    struct buffer *entries = &scribe->inbox.entries;
    *ret_taken = !entry->ticks || entries->size < MAX_BACKLOG_BYTES;
    if (!*ret_taken)
        return NULL;
    const struct raw_stack *stack = &entry->stack;
    size_t user_bytes = stack->user_depth * sizeof(*stack->user);
    size_t kernel_bytes = stack->kernel_depth * sizeof(*stack->kernel);
    TRY_ALLOC(buffer_reserve(entries, sizeof(*entry) + user_bytes + kernel_bytes));
    buffer_append(entries, entry, sizeof(*entry));
    buffer_append(entries, stack->user, user_bytes);
    buffer_append(entries, stack->kernel, kernel_bytes);
    if (entries->size > BATCH_BYTES)
        hand_over(scribe);
    return NULL;
}

struct error *scribe_warn(struct scribe *scribe, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    HOLD_LOCK(scribe);
    return run_info_warn(&scribe->inbox.notes, "%s", text);
}

struct error *scribe_set_fact(struct scribe *scribe, const char *key, const char *value)
{
    HOLD_LOCK(scribe);
    return run_info_set_fact(&scribe->inbox.notes, key, value);
}

struct error *scribe_advance(struct scribe *scribe, int64_t time_ns, uint64_t lost_samples)
{
    HOLD_LOCK(scribe);
    scribe->inbox.time_ns = time_ns;
    scribe->inbox.lost_samples = lost_samples;
    if (time_ns - scribe->batch_start_ns >= BATCH_NS) {
        scribe->batch_start_ns = time_ns;
        hand_over(scribe);
    }
    return STEAL(scribe->error);
}

void scribe_close(struct scribe *scribe)
{
    HOLD_LOCK(scribe);
    scribe->inbox.closed = true;
    hand_over(scribe);
}

bool scribe_wait(struct scribe *scribe, int64_t timeout_ns)
{
    int64_t end_ns = monotonic_ns() + timeout_ns;
    struct timespec end = {end_ns / NS_PER_SECOND, end_ns % NS_PER_SECOND};
    HOLD_LOCK(scribe);
    while (!scribe->ended &&
           !pthread_cond_clockwait(&scribe->changed, &scribe->lock, CLOCK_MONOTONIC, &end))
        continue;
    return scribe->ended;
}

struct namer *scribe_namer(struct scribe *scribe)
{
    return scribe->namer;
}
