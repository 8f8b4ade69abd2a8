#include "record/process_heap.h"

void process_heap_deinit(struct process_heap *heap)
{
    map_deinit(&heap->stacks);
    map_deinit(&heap->by_address);
    vec_deinit(&heap->lots);
    map_deinit(&heap->moving_by_tid);
    vec_deinit(&heap->moving);
}

static struct error *enter(struct process_heap *heap, struct heap_journal *journal,
                           const struct event *event, enum heap_move move, struct heap_lot lot)
{
    uint64_t address = event->heap.block.address;
    uint32_t index = map_get(&heap->by_address, address);
    /* The block that was here has been freed in some way that is not hooked. */
    if (index != MAP_ABSENT) {
        TRY(heap_journal_add(journal, event->time_ns, MOVE_FREE, &heap->lots.items[index]));
    } else {
        index = heap->first_unused ? heap->first_unused - 1 : heap->lots.count;
        TRY_ALLOC(vec_extend_to(&heap->lots, (size_t)index + 1) &&
                  map_put(&heap->by_address, address, index));
        heap->first_unused = heap->lots.items[index].origin;
    }
    heap->lots.items[index] = lot;
    return heap_journal_add(journal, event->time_ns, move, &heap->lots.items[index]);
}

struct error *process_heap_allocate(struct process_heap *heap, struct heap_journal *journal,
                                    const struct event *event, struct heap_lot lot)
{
    return enter(heap, journal, event, MOVE_ALLOCATE, lot);
}

static struct error *note_moving(struct process_heap *heap, uint32_t tid, struct moving_block block)
{
    uint32_t index = map_get(&heap->moving_by_tid, tid);
    if (index != MAP_ABSENT)
        heap->moving.items[index] = block;
    else
        TRY_ALLOC(vec_push(&heap->moving, block) &&
                  map_put(&heap->moving_by_tid, tid, heap->moving.count - 1));
    return NULL;
}

static struct error *restore(struct process_heap *heap, struct heap_journal *journal,
                             const struct event *event)
{
    uint32_t index = map_get(&heap->moving_by_tid, event->tid);
    struct moving_block *block = index == MAP_ABSENT ? NULL : &heap->moving.items[index];
    if (!block || block->address != event->heap.block.address)
        return NULL;
    return enter(heap, journal, event, MOVE_RESTORE, block->lot);
}

struct error *process_heap_free(struct process_heap *heap, struct heap_journal *journal,
                                const struct event *event)
{
    if (event->heap.change == HEAP_STAYED)
        return restore(heap, journal, event);
    uint64_t address = event->heap.block.address;
    uint32_t index = map_get(&heap->by_address, address);
    bool is_known = index != MAP_ABSENT;
    struct heap_lot lot = is_known ? heap->lots.items[index] : (struct heap_lot){0};
    if (event->heap.change == HEAP_LEAVING)
        TRY(note_moving(heap, event->tid,
                        (struct moving_block){is_known ? address : UINT64_MAX, lot}));
    if (!is_known)
        return NULL;
    map_remove(&heap->by_address, address);
    heap->lots.items[index] = (struct heap_lot){.origin = heap->first_unused};
    heap->first_unused = index + 1;
    return heap_journal_add(journal, event->time_ns, MOVE_FREE, &lot);
}

struct error *process_heap_empty(struct process_heap *heap, struct heap_journal *journal,
                                 int64_t time_ns, enum heap_move move)
{
    VEC_FOREACH (lot, &heap->lots) {
        if (lot->count)
            TRY(heap_journal_add(journal, time_ns, move, lot));
    }
    map_deinit(&heap->by_address);
    vec_deinit(&heap->lots);
    heap->first_unused = 0;
    return NULL;
}
