/* The counters of each launch. */
#include "base/macros.h"
#include "record/gpu/state.h"

struct error *gpu_arm_counters(struct gpu *gpu)
{
    if (!gpu->plan->passes.count)
        return NULL;
    const struct gpu_pass *pass = &gpu->plan->passes.items[gpu->pass];
    for (uint32_t i = 0; i < pass->count; i++) {
        gpu->channel->counters[i] = pass->events[i];
        TRY(scribe_string(gpu->scribe, pass->names[i], &gpu->counter_names[i]));
    }
    gpu->channel->counter_count = pass->count;
    gpu->channel->serial = !gpu->plan->concurrent;
    return NULL;
}

static int64_t scaled(const struct raw_gpu_reading *reading, uint32_t counter)
{
    uint64_t value = MIN(reading->values[counter], UINT64_C(1) << 62);
    if (reading->running_ns >= reading->enabled_ns)
        return (int64_t)value;
    double scale = (double)reading->enabled_ns / (double)reading->running_ns;
    return (int64_t)MIN((double)value * scale, 0x1p62);
}

struct error *gpu_take_counts(struct gpu *gpu, struct gpu_process *process,
                              struct tracked_process *tracked, const struct event *event)
{
    uint32_t count = gpu->plan->passes.count ? gpu->plan->passes.items[gpu->pass].count : 0;
    struct raw_gpu_counts raw;
    size_t size = offsetof(struct raw_gpu_counts, increase.values) + count * sizeof(uint64_t);
    struct gpu_flight *flight =
        gpu_read_record(event, size, &raw) ? gpu_flights_find(&process->flights, raw.id) : NULL;
    if (!flight || !flight->awaits_counts)
        return NULL;
    flight->awaits_counts = false;
    /* Other events had the processor's counters all the while. */
    if (raw.increase.enabled_ns && !raw.increase.running_ns)
        return NULL;
    gpu->tally.counted++;
    gpu->tally.shared += raw.is_shared != 0;
    /* A later pass must not lengthen the recording. */
    struct item item = {ITEM_GPU_COUNT, gpu->pass ? gpu->start_ns : event->time_ns,
                        .gpu_count = {flight->index, process->names.items[flight->name].string,
                                      .is_shared = raw.is_shared != 0}};
    for (uint32_t i = 0; i < count; i++) {
        item.gpu_count.counter = gpu->counter_names[i];
        item.gpu_count.value = scaled(&raw.increase, i);
        TRY(scribe_add_item(gpu->scribe, &item));
    }
    return NULL;
}
