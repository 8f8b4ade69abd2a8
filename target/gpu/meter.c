/* Counters per launch: they run all the time, and are read before and after each kernel. */
#include <pthread.h>

#include "gpu/core.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Commands that are running, and that have ever started. */
static uint64_t running, starts;

uint32_t gpu_counter_count(void)
{
    uint32_t count = library_active() ? library.channel->gpu.counter_count : 0;
    return count <= MAX_GPU_COUNTERS ? count : 0;
}

enum gpu_counting gpu_counting(void)
{
    return !gpu_counter_count()          ? GPU_NOT_COUNTING
           : library.channel->gpu.serial ? GPU_SERIAL
                                         : GPU_CONCURRENT;
}

void gpu_meter_init(struct gpu_meter *meter, const struct gpu_adapter_device *device)
{
    meter->counters = device->counters;
    if (!meter->counters)
        gpu_report_problem(GPU_PROBLEM_NO_COUNTERS, 0);
}

void gpu_meter_start(struct gpu_meter *meter)
{
    pthread_mutex_lock(&lock);
    if (!meter->stopped) {
        meter->started = true;
        meter->is_shared = running++;
        meter->starts_seen = ++starts;
        meter->has_reading = meter->counters && meter->counters->read(true, &meter->at_start);
    }
    pthread_mutex_unlock(&lock);
}

void gpu_meter_stop(struct gpu_meter *meter, uint64_t id)
{
    struct raw_gpu_counts raw = {RAW_GPU_COUNTS, .id = id};
    pthread_mutex_lock(&lock);
    bool counted = meter->has_reading && meter->counters->read(false, &raw.increase);
    raw.is_shared = meter->is_shared || meter->starts_seen != starts;
    running -= meter->started;
    /* One that ran without our hearing of its start has disturbed the others all the same. */
    starts += !meter->started;
    meter->stopped = true;
    pthread_mutex_unlock(&lock);

    uint32_t count = gpu_counter_count();
    if (!counted || !count)
        return;
    raw.increase.enabled_ns -= meter->at_start.enabled_ns;
    raw.increase.running_ns -= meter->at_start.running_ns;
    for (uint32_t i = 0; i < count; i++)
        raw.increase.values[i] -= meter->at_start.values[i];
    if (!gpu_write(&raw, offsetof(struct raw_gpu_counts, increase.values[count])))
        library.channel->gpu.lost_counts++;
}
