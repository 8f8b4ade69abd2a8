#include "record/allocations.h"

#include <inttypes.h>
#include <math.h>

#include "record/advice.h"
#include "record/process_heap.h"
#include "record/resident.h"
#include "source/timer_files.h"

/* A process that has ended keeps its heap this long, unless another allocates. The recording may be
 * about to end too. */
#define LINGER_NS (100 * NS_PER_MS)
#define LOOK_INTERVAL_NS (100 * NS_PER_MS)

/* What one sample may stand for, in blocks or bytes; a program that claims more would overflow the
 * sums. */
#define MAX_WEIGHT 0x1p47
#define MAX_TOTAL_WEIGHT 0x1p62

enum {
    /* From so many blocks that are followed, each further step halves the samples. */
    MAX_EXACT_BLOCKS = 1 << 24,
    WIDENING_STEP_BLOCKS = 1 << 19,
};

struct allocations {
    struct collector *collector;
    struct engine *hooks;
    uint64_t spacing;
    struct heap_journal journal;
    struct resident resident;
    VEC(struct process_heap) heaps;
    struct map heap_by_pid;
    size_t ended_heaps;
    int64_t looked_ns, stored_peak_bytes;
    /* By stack: the fraction of a block that its counts so far have left out. */
    VEC(float) remainders;
    double total_weight;

    /* The steps in a row at which the scribe had no room. */
    unsigned crowded_steps;
    unsigned widest;
    bool warned[OBSTACLE_COUNT];
};

static struct scribe *scribe_of(const struct allocations *allocations)
{
    return allocations->collector->ledger.scribe;
}

static struct error *set_number(struct allocations *allocations, const char *key, uint64_t number)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRIu64, number);
    return scribe_set_fact(scribe_of(allocations), key, text);
}

struct error *allocations_create(struct collector *collector, struct engine *hooks,
                                 uint64_t spacing, struct allocations **ret)
{
    AUTO(allocations_destroy) struct allocations *allocations = malloc(sizeof(*allocations));
    TRY_ALLOC(allocations);
    *allocations = (struct allocations){collector, hooks, spacing};
    TRY(set_number(allocations, FACT_ALLOC_SPACING, spacing));
    *ret = STEAL(allocations);
    return NULL;
}

void allocations_destroy(struct allocations *allocations)
{
    if (!allocations)
        return;
    VEC_FOREACH (heap, &allocations->heaps)
        process_heap_deinit(heap);
    vec_deinit(&allocations->heaps);
    map_deinit(&allocations->heap_by_pid);
    vec_deinit(&allocations->remainders);
    heap_journal_deinit(&allocations->journal);
    free(allocations);
}

static struct process_heap *find_heap(const struct allocations *allocations, uint32_t pid)
{
    uint32_t index = map_get(&allocations->heap_by_pid, pid);
    return index == MAP_ABSENT ? NULL : &allocations->heaps.items[index];
}

/* The values are declared with the first heap that can have any. */
static struct error *open_heap(struct allocations *allocations, struct process_heap heap)
{
    if (!heap.is_unhooked && !allocations->journal.scribe)
        TRY(heap_journal_start(&allocations->journal, scribe_of(allocations)));
    TRY_ALLOC(vec_push(&allocations->heaps, heap) &&
              map_put(&allocations->heap_by_pid, heap.pid, allocations->heaps.count - 1));
    return NULL;
}

/* Moves the last heap into its place. */
static struct error *close_heap(struct allocations *allocations, struct process_heap *heap,
                                int64_t time_ns, enum heap_move move)
{
    TRY(process_heap_close(heap, &allocations->journal, time_ns, move));
    uint32_t pid = heap->pid;
    allocations->ended_heaps -= heap->ended_ns != 0;
    process_heap_deinit(heap);
    *heap = allocations->heaps.items[--allocations->heaps.count];
    map_replace(&allocations->heap_by_pid, heap->pid, heap - allocations->heaps.items);
    map_remove(&allocations->heap_by_pid, pid);
    return NULL;
}

static void note_end(struct allocations *allocations, struct process_heap *heap, int64_t time_ns)
{
    if (heap && !heap->ended_ns) {
        heap->ended_ns = time_ns;
        allocations->ended_heaps++;
    }
}

/* Those that had ended by `ended_by_ns`, but for that of `spared_pid`. */
static struct error *close_ended(struct allocations *allocations, int64_t time_ns,
                                 int64_t ended_by_ns, uint32_t spared_pid)
{
    for (size_t i = allocations->heaps.count; allocations->ended_heaps && i-- > 0;) {
        struct process_heap *heap = &allocations->heaps.items[i];
        if (heap->ended_ns && heap->ended_ns <= ended_by_ns && heap->pid != spared_pid)
            TRY(close_heap(allocations, heap, time_ns, MOVE_ABANDON));
    }
    return NULL;
}

static struct error *take_stage(struct allocations *allocations,
                                const struct tracked_process *process, const struct event *event)
{
    struct process_heap *heap = find_heap(allocations, event->pid);
    enum heap_stage stage = event->heap.stage;
    if (stage == HEAP_EXITING) {
        note_end(allocations, heap, event->time_ns);
        return NULL;
    }
    /* An exec frees everything. Otherwise the number has gone to a new process. */
    if (heap)
        TRY(close_heap(allocations, heap, event->time_ns,
                       stage == HEAP_FORKED || heap->ended_ns ? MOVE_ABANDON : MOVE_FREE));
    bool is_unhooked = stage == HEAP_UNHOOKED;
    TRY(open_heap(allocations, (struct process_heap){event->pid, .is_unhooked = is_unhooked}));
    if (!is_unhooked)
        return NULL;
    return scribe_warn(scribe_of(allocations),
                       "no allocations of %s: its malloc is linked into the executable, where "
                       "it cannot be hooked. Link the allocator as a shared library",
                       process->program.name);
}

static struct error *find_stack(struct allocations *allocations, struct tracked_process *process,
                                struct process_heap *heap, const struct event *event, uint32_t *ret)
{
    bool is_snapshot = event->stack.snapshot.registers.valid;
    *ret = is_snapshot ? MAP_ABSENT : map_get(&heap->stacks, event->heap.fingerprint);
    if (*ret != MAP_ABSENT)
        return NULL;
    struct raw_stack stack;
    enum chain_end end;
    TRY(tracker_unwind(&allocations->collector->tracker, process, &event->stack, &stack, &end));
    if (end == CHAIN_OUT_OF_STACK && event->stack.could_copy_more)
        allocations->hooks->kind->copy_more(allocations->hooks);
    stack.truncated |= !stack.user_depth;
    stack.allocates = true;
    TRY(scribe_stack(scribe_of(allocations), &stack, ret));
    TRY_ALLOC(is_snapshot || map_put(&heap->stacks, event->heap.fingerprint, *ret));
    return NULL;
}

/* A block that had one chance in N of being sampled stands for N. Counts stay whole numbers: each
 * stack carries its fraction over to its next sample. */
static struct error *weigh(struct allocations *allocations, const struct heap_block *block,
                           uint32_t stack, struct heap_lot *ret)
{
    double weight = (double)(UINT64_C(1) << block->widening);
    if (allocations->spacing > 1)
        weight /= -expm1(-(double)(block->size + HEAP_SIZE_BIAS) / (double)allocations->spacing);
    weight = MIN(weight, MAX_WEIGHT / (double)MAX(block->size, 1));
    allocations->total_weight += weight * (double)MAX(block->size, 1);
    allocations->widest = MAX(allocations->widest, block->widening);

    TRY_ALLOC(vec_extend_to(&allocations->remainders, (size_t)stack + 1));
    float *remainder = &allocations->remainders.items[stack];
    ret->count = MAX((int64_t)(weight + *remainder + 0.5), 1);
    *remainder += (float)(weight - (double)ret->count);
    ret->bytes = (int64_t)(weight * (double)block->size + 0.5);
    return NULL;
}

static struct error *take_allocation(struct allocations *allocations,
                                     struct tracked_process *process, const struct event *event)
{
    TRY(close_ended(allocations, event->time_ns, INT64_MAX, event->pid));
    /* The word of its start may have found no room. */
    if (!find_heap(allocations, event->pid))
        TRY(open_heap(allocations, (struct process_heap){event->pid}));
    struct process_heap *heap = find_heap(allocations, event->pid);
    if (heap->is_unhooked)
        return NULL;
    /* Even in a pause, for the stack is not sent again. */
    struct heap_origin origin;
    TRY(find_stack(allocations, process, heap, event, &origin.stack));
    if (process->paused || allocations->total_weight > MAX_TOTAL_WEIGHT)
        return NULL;
    struct heap_lot lot = {0};
    TRY(collector_place(allocations->collector, process, event, &origin.thread, &origin.labels));
    TRY(heap_journal_origin(&allocations->journal, origin, &lot.origin));
    TRY(weigh(allocations, &event->heap.block, origin.stack, &lot));
    return process_heap_allocate(heap, &allocations->journal, event, lot);
}

struct error *allocations_note_obstacle(struct allocations *allocations, const char *name,
                                        enum obstacle obstacle)
{
    if (!obstacle || obstacle == OBSTACLE_NO_TIMER || obstacle == OBSTACLE_MISSING ||
        allocations->warned[obstacle])
        return NULL;
    allocations->warned[obstacle] = true;
    return scribe_warn(scribe_of(allocations),
                       "no allocations of %s: it %s, so its allocator cannot be hooked", name,
                       obstacle_text(obstacle));
}

static struct error *note_withdrawal(struct allocations *allocations,
                                     const struct tracked_process *process, enum obstacle obstacle)
{
    if (obstacle != OBSTACLE_CONFINED && obstacle != OBSTACLE_MEMORY)
        return NULL;
    return scribe_warn(scribe_of(allocations),
                       "the allocations of %s were followed for a time only, since it %s. What was "
                       "live then counts as not freed",
                       process->program.name, obstacle_text(obstacle));
}

struct error *allocations_take(struct allocations *allocations, struct tracked_process *process,
                               const struct event *event)
{
    struct process_heap *heap;
    switch (event->kind) {
    case EVENT_ALLOCATION:
        return take_allocation(allocations, process, event);
    case EVENT_FREE:
        heap = find_heap(allocations, event->pid);
        return heap ? process_heap_free(heap, &allocations->journal, event) : NULL;
    case EVENT_HEAP_STAGE:
        return take_stage(allocations, process, event);
    case EVENT_REAPED:
        note_end(allocations, find_heap(allocations, event->pid), event->time_ns);
        return NULL;
    case EVENT_EXEC:
    case EVENT_OBSTACLE:
        return event->name[0] ? allocations_note_obstacle(allocations, event->name, event->obstacle)
                              : note_withdrawal(allocations, process, event->obstacle);
    default:
        return NULL;
    }
}

/* For those that were killed. One that is gone at a look has no records left by the next. */
static void look_for_ends(struct allocations *allocations, int64_t time_ns)
{
    allocations->looked_ns = time_ns;
    VEC_FOREACH (heap, &allocations->heaps) {
        if (heap->was_missing)
            note_end(allocations, heap, time_ns);
        heap->was_missing = !process_exists(heap->pid);
    }
}

static unsigned needed_widening(struct allocations *allocations)
{
    size_t blocks = 0;
    VEC_FOREACH (heap, &allocations->heaps)
        blocks += process_heap_size(heap);
    allocations->crowded_steps =
        scribe_has_room(scribe_of(allocations)) ? 0 : allocations->crowded_steps + 1;
    size_t excess = blocks - MIN(blocks, MAX_EXACT_BLOCKS);
    return MIN(excess / WIDENING_STEP_BLOCKS + allocations->crowded_steps / 2, MAX_HEAP_WIDENING);
}

static struct error *store_peak(struct allocations *allocations)
{
    struct heap_peak peak = allocations->journal.peak;
    if (peak.bytes == allocations->stored_peak_bytes)
        return NULL;
    allocations->stored_peak_bytes = peak.bytes;
    TRY(set_number(allocations, FACT_HEAP_PEAK, peak.bytes));
    return set_number(allocations, FACT_HEAP_PEAK_TIME, peak.time_ns);
}

struct error *allocations_step(struct allocations *allocations, int64_t time_ns)
{
    if (time_ns - allocations->looked_ns >= LOOK_INTERVAL_NS)
        look_for_ends(allocations, time_ns);
    TRY(close_ended(allocations, time_ns, time_ns - LINGER_NS, 0));
    TRY(heap_journal_flush(&allocations->journal));
    TRY(store_peak(allocations));
    struct timer_files *files = allocations->hooks ? hooks_files(allocations->hooks) : NULL;
    if (files)
        files->channel->heap_widening = needed_widening(allocations);
    return resident_read(&allocations->resident, &allocations->collector->tracker,
                         scribe_of(allocations), files ? timer_files_touched_bytes(files) : 0);
}

struct error *allocations_finish(struct allocations *allocations, int64_t end_ns)
{
    struct scribe *scribe = scribe_of(allocations);
    TRY(heap_journal_finish(&allocations->journal, end_ns));
    TRY(store_peak(allocations));
    if (allocations->widest)
        TRY(scribe_warn(scribe,
                        "allocations came too fast, so for a time their spacing was widened up to "
                        "%" PRIu64 "-fold. The totals are unbiased estimates%s",
                        UINT64_C(1) << allocations->widest,
                        allocations->spacing == 1 ? ", not exact" : ""));
    const struct channel *channel =
        allocations->hooks ? hooks_files(allocations->hooks)->channel : NULL;
    if (!channel || !(channel->lost_allocations || channel->lost_frees))
        return NULL;
    return scribe_warn(scribe,
                       "%" PRIu64 " sampled allocations and %" PRIu64 " frees found no room and "
                       "were lost; a lost free looks like a leak. Give --alloc a wider spacing",
                       (uint64_t)channel->lost_allocations, (uint64_t)channel->lost_frees);
}
