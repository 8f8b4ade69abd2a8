/* The heap of each process, from its start to a little after its end. */
#pragma once

#include "record/process_heap.h"

/* A zeroed one is empty. */
struct heap_table {
    struct heap_journal journal;

    /* Private. */
    VEC(struct process_heap) heaps;
    struct map by_pid;
    size_t ended_count;
    int64_t looked_ns;
};

void heap_table_deinit(struct heap_table *table);

/* NULL if there is none. Valid until the table is next changed. */
static inline struct process_heap *heap_table_find(const struct heap_table *table, uint32_t pid)
{
    uint32_t index = map_get(&table->by_pid, pid);
    return index == MAP_ABSENT ? NULL : &table->heaps.items[index];
}

/* Gives a process an empty heap, in place of any that its number had. */
MUST_USE struct error *heap_table_open(struct heap_table *table, uint32_t pid,
                                       enum heap_stage stage, int64_t time_ns);

/* Frees all blocks, for the next program may be one that cannot be hooked, and opens no heap. */
MUST_USE struct error *heap_table_note_exec(struct heap_table *table, uint32_t pid,
                                            int64_t time_ns);

/* The heap stays for a moment, since the recording may be about to end too. */
void heap_table_note_end(struct heap_table *table, uint32_t pid, int64_t time_ns);

/* Before `pid` allocates: the heaps of other processes that have ended must not add to the peak. */
MUST_USE struct error *heap_table_close_others(struct heap_table *table, uint32_t pid,
                                               int64_t time_ns);

/* After each drain. Finds processes that have ended unannounced, and flushes the journal. */
MUST_USE struct error *heap_table_step(struct heap_table *table, int64_t time_ns);

size_t heap_table_count_blocks(const struct heap_table *table);
