#include "query/gpu_launches.h"

#include <math.h>

struct count_row {
    /* `counter` is an index of `counters`. */
    int64_t index, counter, kernel, value, exponent, is_shared;
};

static int64_t product(const int64_t sizes[GPU_DIMENSIONS])
{
    uint64_t result = sizes[0];
    for (size_t i = 1; i < GPU_DIMENSIONS; i++)
        result *= sizes[i] ?: 1;
    return (int64_t)result;
}

static struct error *add_command(struct gpu_launches *launches, const struct item *item)
{
    const struct gpu_command *command = &item->gpu_command;
    if (command->kind != GPU_KERNEL)
        return NULL;
    if (command->flags & GPU_NO_TIMES) {
        launches->untimed++;
        return NULL;
    }
    struct gpu_launch row = {
        .index = command->index,
        .name = command->name,
        .thread = item->thread,
        .device = command->device,
        .queue = command->queue,
        .flags = command->flags,
        .grid = product(command->grid),
        .group = product(command->group),
        .at = gpu_stages_of(item),
    };
    return sorter_add(&launches->launch_rows, &row);
}

static struct error *add_count(struct gpu_launches *launches, const struct gpu_count *count)
{
    uint32_t id = map_get(&launches->counter_ids, count->counter);
    if (id == MAP_ABSENT && launches->counters.count == MAX_GPU_COUNTERS) {
        launches->has_too_many_counters = true;
        return NULL;
    }
    if (id == MAP_ABSENT) {
        id = launches->counters.count;
        TRY_ALLOC(vec_push(&launches->counters, count->counter) &&
                  map_put(&launches->counter_ids, count->counter, id));
    }
    launches->any_shared |= count->is_shared != 0;
    struct count_row row = {count->index,    id, count->kernel, count->value, count->exponent,
                            count->is_shared};
    return sorter_add(&launches->count_rows, &row);
}

static struct error *take_item(struct sample_sink *sink, const struct item *item)
{
    struct gpu_launches *launches = (struct gpu_launches *)sink;
    return item->kind == ITEM_GPU_COUNT ? add_count(launches, &item->gpu_count)
                                        : add_command(launches, item);
}

void gpu_launches_init(struct gpu_launches *launches)
{
    *launches = (struct gpu_launches){
        .sink = {.take_item = take_item,
                 .item_kinds = ITEM_BIT(ITEM_GPU_COMMAND) | ITEM_BIT(ITEM_GPU_COUNT)},
        .launch_rows = SORTER_OF(struct gpu_launch),
        .count_rows = SORTER_OF(struct count_row),
    };
}

void gpu_launches_deinit(struct gpu_launches *launches)
{
    vec_deinit(&launches->counters);
    vec_deinit(&launches->counts);
    map_deinit(&launches->counter_ids);
    sorter_deinit(&launches->launch_rows);
    sorter_deinit(&launches->count_rows);
}

struct error *gpu_launches_finish(struct gpu_launches *launches)
{
    TRY_ALLOC(vec_extend_to(&launches->counts, launches->counters.count));
    TRY(sorter_rewind(&launches->launch_rows));
    TRY(sorter_rewind(&launches->count_rows));
    return sorter_next(&launches->count_rows, &launches->next_count);
}

/* Dividing keeps 15 with an exponent of -1 at exactly 1.5. */
static double amount_of(const struct count_row *count)
{
    double scale = pow(10, fabs((double)count->exponent));
    return count->exponent < 0 ? (double)count->value / scale : (double)count->value * scale;
}

struct error *gpu_launches_next(struct gpu_launches *launches, const struct gpu_launch **ret)
{
    TRY(sorter_next(&launches->launch_rows, ret));
    launches->is_shared = false;
    VEC_FOREACH (count, &launches->counts)
        *count = NAN;
    while (*ret && launches->next_count && launches->next_count->index <= (*ret)->index) {
        const struct count_row *count = launches->next_count;
        if (count->index == (*ret)->index && count->kernel == (*ret)->name) {
            launches->counts.items[count->counter] = amount_of(count);
            launches->is_shared |= count->is_shared != 0;
        } else if (count->index == (*ret)->index) {
            launches->mismatches++;
        }
        TRY(sorter_next(&launches->count_rows, &launches->next_count));
    }
    return NULL;
}
