/* The thread that names stacks and writes them. Loading a large debug file or a slow disk thus
 * never keeps the recorder from emptying the rings. One other thread calls these functions. */
#pragma once

#include "track/tracker.h"

/* What may wait for the scribe. Beyond it, samples are lost and counted. */
#define MAX_BACKLOG_BYTES (16 << 20)

struct scribe_settings {
    int fd;
    const char *file_name;
    int64_t start_ns;
    /* The event that is sampled, or NULL for CPU time. */
    const char *event;
    bool event_in_nanoseconds;
    /* Its facts are copied. */
    const struct run_info *description;
};

struct scribe_entry {
    int64_t time_ns, amount;
    struct program_identity program;
    /* 0 for an amount that no sample covers; that has no thread and no stack. */
    uint32_t ticks;
    uint32_t tid;
    char thread_name[NAME_BYTES];
    struct raw_stack stack;
};

struct scribe;

/* Begins the file, and starts the thread. */
MUST_USE struct error *scribe_create(const struct scribe_settings *settings, struct scribe **ret);
void scribe_destroy(struct scribe *scribe);
DEFINE_CLEANUP(struct scribe *, scribe_destroy)

/* Copies the entry, whose modules must outlive the scribe. `*ret_taken` is false for a sample that
 * found the backlog full. */
MUST_USE struct error *scribe_add(struct scribe *scribe, const struct scribe_entry *entry,
                                  bool *ret_taken);

MUST_USE struct error *scribe_warn(struct scribe *scribe, const char *format, ...) PRINTF_LIKE(2);
MUST_USE struct error *scribe_set_fact(struct scribe *scribe, const char *key, const char *value);

/* Says that all up to `time_ns` has been added, and how many samples have been lost in all.
 * Returns the error that has stopped the scribe, once. */
MUST_USE struct error *scribe_advance(struct scribe *scribe, int64_t time_ns,
                                      uint64_t lost_samples);

/* Asks for the end. scribe_wait() is then true once the file is complete or has failed, which a
 * last scribe_advance() tells. */
void scribe_close(struct scribe *scribe);
bool scribe_wait(struct scribe *scribe, int64_t timeout_ns);

struct namer *scribe_namer(struct scribe *scribe);
