#include "record/heap_journal.h"

#include "base/clock.h"
#include "base/macros.h"

#define WINDOW_NS (2 * NS_PER_MS)

enum {
    /* A window ends early with so many entries. */
    MAX_ENTRIES = 1 << 16,
    /* Beyond so many lots, what an ended process has left just stays in the live heap. */
    MAX_LEAKS = 1 << 21,
};

struct error *heap_journal_start(struct heap_journal *journal, struct scribe *scribe)
{
    static const char *const names[] = {VALUE_ALLOC_SAMPLES, VALUE_ALLOC_SIZE,
                                        VALUE_HEAP_LIVE_SAMPLES, VALUE_HEAP_LIVE_SIZE};
    journal->scribe = scribe;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        TRY(scribe_value_type(scribe, names[i], i % 2 ? UNIT_BYTES : UNIT_COUNT,
                              &journal->value_types[i]));
    return NULL;
}

void heap_journal_deinit(struct heap_journal *journal)
{
    intern_table_deinit(&journal->origins);
    vec_deinit(&journal->entries);
    vec_deinit(&journal->sums);
    vec_deinit(&journal->leaks);
}

struct error *heap_journal_origin(struct heap_journal *journal, struct heap_origin origin,
                                  uint32_t *ret)
{
    return intern(&journal->origins, &origin, sizeof(origin), ret);
}

static struct error *write_sum(struct heap_journal *journal, const struct heap_sum *sum,
                               int64_t time_ns)
{
    const int64_t amounts[] = {sum->allocated_count, sum->allocated_bytes, sum->live.count,
                               sum->live.bytes};
    const struct heap_origin *origin = intern_get(&journal->origins, sum->live.origin);
    struct sample_value values[ARRAY_SIZE(amounts)];
    struct sample sample = {time_ns,          origin->stack,
                            origin->thread,   origin->labels,
                            .values = values, .duration_ns = MIN(sum->live.birth_ns - time_ns, 0)};
    for (size_t i = 0; i < ARRAY_SIZE(amounts); i++) {
        if (amounts[i])
            values[sample.value_count++] =
                (struct sample_value){journal->value_types[i], (double)amounts[i]};
    }
    return sample.value_count ? scribe_add_sample(journal->scribe, &sample) : NULL;
}

static int64_t sign_of(enum heap_move move)
{
    return move == MOVE_PASS ? 0 : move == MOVE_ALLOCATE || move == MOVE_RESTORE ? 1 : -1;
}

static bool is_birth(enum heap_move move)
{
    return move == MOVE_ALLOCATE || move == MOVE_PASS;
}

/* Where two sums have one hash, each is split in several, which costs only room. */
static struct error *add_to_sums(struct heap_journal *journal, const struct heap_entry *entry)
{
    const struct heap_lot *lot = &entry->lot;
    uint64_t hash = hash_u64((uint64_t)lot->birth_ns ^ (uint64_t)lot->origin << 40);
    uint32_t *last = &journal->sum_by_hash[hash % ARRAY_SIZE(journal->sum_by_hash)];
    if (*last >= journal->sums.count || journal->sums.items[*last].live.origin != lot->origin ||
        journal->sums.items[*last].live.birth_ns != lot->birth_ns) {
        *last = journal->sums.count;
        TRY_ALLOC(vec_push(&journal->sums, (struct heap_sum){{0, 0, lot->birth_ns, lot->origin}}));
    }
    struct heap_sum *sum = &journal->sums.items[*last];
    int64_t sign = sign_of(entry->move);
    sum->live.count += sign * lot->count;
    sum->live.bytes += sign * lot->bytes;
    if (is_birth(entry->move)) {
        sum->allocated_count += lot->count;
        sum->allocated_bytes += lot->bytes;
    }
    return NULL;
}

static struct error *write_entries(struct heap_journal *journal, size_t from, size_t to,
                                   int64_t time_ns)
{
    journal->sums.count = 0;
    for (size_t i = from; i < to; i++)
        TRY(add_to_sums(journal, &journal->entries.items[i]));
    VEC_FOREACH (sum, &journal->sums)
        TRY(write_sum(journal, sum, time_ns));
    return NULL;
}

struct error *heap_journal_flush(struct heap_journal *journal)
{
    size_t cut = journal->peak_entries;
    TRY(write_entries(journal, 0, cut, journal->window_ns));
    TRY(write_entries(journal, cut, journal->entries.count, journal->window_ns + (cut > 0)));
    journal->entries.count = journal->peak_entries = 0;
    return NULL;
}

static struct error *keep_leak(struct heap_journal *journal, const struct heap_lot *lot)
{
    if (journal->leaks.count) {
        struct heap_lot *last = &journal->leaks.items[journal->leaks.count - 1];
        if (last->origin == lot->origin && last->birth_ns == lot->birth_ns) {
            last->count += lot->count;
            last->bytes += lot->bytes;
            return NULL;
        }
    }
    TRY_ALLOC(vec_push(&journal->leaks, *lot));
    return NULL;
}

struct error *heap_journal_add(struct heap_journal *journal, int64_t time_ns, enum heap_move move,
                               struct heap_lot *lot)
{
    if (move == MOVE_ABANDON && journal->leaks.count == MAX_LEAKS)
        return NULL;
    if (move == MOVE_ABANDON)
        TRY(keep_leak(journal, lot));
    if (time_ns - journal->window_ns >= WINDOW_NS || journal->entries.count == MAX_ENTRIES)
        TRY(heap_journal_flush(journal));
    /* The window before may have used two nanoseconds. */
    if (!journal->entries.count)
        journal->window_ns = MAX(time_ns, journal->window_ns + 2);
    if (is_birth(move))
        lot->birth_ns = journal->window_ns;
    TRY_ALLOC(vec_push(&journal->entries, (struct heap_entry){*lot, move}));

    journal->live_bytes += sign_of(move) * lot->bytes;
    if (journal->live_bytes > journal->peak.bytes) {
        journal->peak = (struct heap_peak){journal->live_bytes, journal->window_ns};
        journal->peak_entries = journal->entries.count;
    }
    return NULL;
}

struct error *heap_journal_finish(struct heap_journal *journal, int64_t end_ns)
{
    TRY(heap_journal_flush(journal));
    VEC_FOREACH (leak, &journal->leaks)
        TRY(write_sum(journal, &(struct heap_sum){*leak}, MAX(end_ns, journal->window_ns + 2)));
    return NULL;
}
