#include "record/resident.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/macros.h"
#include "model/heap.h"
#include "os/proc.h"

#define INTERVAL_NS (20 * NS_PER_MS)
/* With many processes it is this for each, which keeps the reading to a few percent of a core. */
#define INTERVAL_PER_PROCESS_NS NS_PER_MS

static int64_t field_bytes(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? strtoll(line + strlen(key), NULL, 10) * 1024 : 0;
}

/* 0 for a process that has ended. */
static int64_t read_size(uint32_t pid, int64_t own_bytes, struct buffer *text)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/status", pid);
    struct error *error = read_whole_file(path, text);
    const char *status = error ? "" : buffer_string(text);
    error_free(error);
    return field_bytes(status, "\nVmRSS:") - MIN(field_bytes(status, "\nRssShmem:"), own_bytes);
}

static struct error *record_size(struct scribe *scribe, const struct tracked_process *process,
                                 int64_t time_ns)
{
    struct item item = {ITEM_READING, time_ns, .reading.value = process->resident_bytes};
    TRY(scribe_string(scribe, READING_RESIDENT_SIZE, &item.reading.name));
    TRY(scribe_string(scribe, UNIT_BYTES, &item.reading.unit));
    TRY(scribe_thread(scribe, &process->program, 0, "", &item.thread));
    return scribe_add_item(scribe, &item);
}

struct error *resident_read(struct resident *resident, const struct tracker *tracker,
                            struct scribe *scribe, int64_t own_bytes)
{
    int64_t now_ns = monotonic_ns(), peak_before = resident->peak_bytes;
    if (now_ns < resident->next_ns)
        return NULL;
    resident->next_ns =
        now_ns + MAX(INTERVAL_NS, (int64_t)tracker->processes.count * INTERVAL_PER_PROCESS_NS);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    VEC_FOREACH (each, &tracker->processes) {
        struct tracked_process *process = *each;
        int64_t bytes = read_size(process->program.pid, own_bytes, &text);
        if (!bytes || bytes == process->resident_bytes || process->paused)
            continue;
        process->resident_bytes = bytes;
        resident->peak_bytes = MAX(resident->peak_bytes, bytes);
        TRY(record_size(scribe, process, now_ns));
    }
    char peak[24];
    snprintf(peak, sizeof(peak), "%" PRId64, resident->peak_bytes);
    return resident->peak_bytes > peak_before ? scribe_set_fact(scribe, FACT_RESIDENT_PEAK, peak)
                                              : NULL;
}
