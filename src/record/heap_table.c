#include "record/heap_table.h"

#include "base/clock.h"
#include "os/proc.h"

#define LINGER_NS (100 * NS_PER_MS)
#define LOOK_INTERVAL_NS (100 * NS_PER_MS)

void heap_table_deinit(struct heap_table *table)
{
    VEC_FOREACH (heap, &table->heaps)
        process_heap_deinit(heap);
    vec_deinit(&table->heaps);
    map_deinit(&table->by_pid);
    heap_journal_deinit(&table->journal);
}

/* Moves the last heap into its place. */
static struct error *close_heap(struct heap_table *table, struct process_heap *heap,
                                int64_t time_ns, enum heap_move move)
{
    TRY(process_heap_empty(heap, &table->journal, time_ns, move));
    uint32_t pid = heap->pid;
    table->ended_count -= heap->ended_ns != 0;
    process_heap_deinit(heap);
    *heap = table->heaps.items[--table->heaps.count];
    map_replace(&table->by_pid, heap->pid, heap - table->heaps.items);
    map_remove(&table->by_pid, pid);
    return NULL;
}

struct error *heap_table_open(struct heap_table *table, uint32_t pid, enum heap_stage stage,
                              int64_t time_ns)
{
    uint32_t index = map_get(&table->by_pid, pid);
    if (index != MAP_ABSENT) {
        struct process_heap *old = &table->heaps.items[index];
        /* An exec frees everything. Otherwise the number has gone to a new process. */
        TRY(close_heap(table, old, time_ns,
                       stage == HEAP_FORKED || old->ended_ns ? MOVE_ABANDON : MOVE_FREE));
    }
    struct process_heap heap = {pid, .is_unhooked = stage == HEAP_UNHOOKED};
    TRY_ALLOC(vec_push(&table->heaps, heap) &&
              map_put(&table->by_pid, pid, table->heaps.count - 1));
    return NULL;
}

struct error *heap_table_note_exec(struct heap_table *table, uint32_t pid, int64_t time_ns)
{
    struct process_heap *heap = heap_table_find(table, pid);
    return heap && !heap->ended_ns ? process_heap_empty(heap, &table->journal, time_ns, MOVE_FREE)
                                   : NULL;
}

void heap_table_note_end(struct heap_table *table, uint32_t pid, int64_t time_ns)
{
    struct process_heap *heap = heap_table_find(table, pid);
    if (heap && !heap->ended_ns) {
        heap->ended_ns = time_ns;
        table->ended_count++;
    }
}

static struct error *close_ended(struct heap_table *table, int64_t time_ns, int64_t ended_by_ns,
                                 uint32_t spared_pid)
{
    for (size_t i = table->heaps.count; table->ended_count && i-- > 0;) {
        struct process_heap *heap = &table->heaps.items[i];
        if (heap->ended_ns && heap->ended_ns <= ended_by_ns && heap->pid != spared_pid)
            TRY(close_heap(table, heap, time_ns, MOVE_ABANDON));
    }
    return NULL;
}

struct error *heap_table_close_others(struct heap_table *table, uint32_t pid, int64_t time_ns)
{
    return close_ended(table, time_ns, INT64_MAX, pid);
}

/* One that is gone at a look has no records left by the next. */
static void look_for_ends(struct heap_table *table, int64_t time_ns)
{
    table->looked_ns = time_ns;
    VEC_FOREACH (heap, &table->heaps) {
        if (heap->was_missing)
            heap_table_note_end(table, heap->pid, time_ns);
        heap->was_missing = !process_exists(heap->pid);
    }
}

struct error *heap_table_step(struct heap_table *table, int64_t time_ns)
{
    if (time_ns - table->looked_ns >= LOOK_INTERVAL_NS)
        look_for_ends(table, time_ns);
    TRY(close_ended(table, time_ns, time_ns - LINGER_NS, 0));
    return heap_journal_flush(&table->journal);
}

size_t heap_table_count_blocks(const struct heap_table *table)
{
    size_t blocks = 0;
    VEC_FOREACH (heap, &table->heaps)
        blocks += process_heap_size(heap);
    return blocks;
}
