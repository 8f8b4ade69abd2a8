#include "query/gpu_blame.h"

#include "base/clock.h"
#include "base/macros.h"

/* A CPU sample's reach, and the bound of the credit either way, in its own amounts. */
#define REACH_TICKS 16
#define MAX_TICK_NS (3600 * NS_PER_SECOND)

void gpu_blame_init(struct gpu_blame *blame)
{
    *blame = (struct gpu_blame){.stretches = SORTER_OF(struct blame_row),
                                .ticks = SORTER_OF(struct blame_row)};
}

void gpu_blame_deinit(struct gpu_blame *blame)
{
    sorter_deinit(&blame->stretches);
    sorter_deinit(&blame->ticks);
    map_deinit(&blame->birth_ids);
    vec_deinit(&blame->births_ns);
}

static struct error *note_alive(struct gpu_blame *blame, uint32_t tid, int64_t time_ns)
{
    uint32_t id = map_get(&blame->birth_ids, tid);
    if (id == MAP_ABSENT)
        TRY_ALLOC(vec_push(&blame->births_ns, time_ns) &&
                  map_put(&blame->birth_ids, tid, blame->births_ns.count - 1));
    else
        blame->births_ns.items[id] = MIN(blame->births_ns.items[id], time_ns);
    return NULL;
}

int64_t gpu_blame_birth_ns(const struct gpu_blame *blame, uint32_t tid)
{
    uint32_t id = map_get(&blame->birth_ids, tid);
    return id == MAP_ABSENT ? INT64_MIN : blame->births_ns.items[id];
}

struct error *gpu_blame_add_stretch(struct gpu_blame *blame, uint32_t tid,
                                    const struct sample *sample, double amount_ns, bool is_running)
{
    if (sample->duration_ns <= 0 || amount_ns <= 0)
        return NULL;
    struct blame_row row = {
        tid,
        sample->time_ns,
        sample->time_ns + sample->duration_ns,
        amount_ns < (double)sample->duration_ns ? (int64_t)amount_ns : sample->duration_ns,
        is_running,
        {sample->thread, sample->stack, sample->labels},
    };
    TRY(note_alive(blame, tid, row.start_ns));
    return sorter_add(&blame->stretches, &row);
}

struct error *gpu_blame_add_tick(struct gpu_blame *blame, uint32_t tid, const struct sample *sample,
                                 double amount_ns)
{
    if (amount_ns < 1 || amount_ns > (double)MAX_TICK_NS)
        return NULL;
    struct blame_row row = {
        tid,
        sample->time_ns,
        sample->time_ns,
        (int64_t)amount_ns,
        true,
        {sample->thread, sample->stack, sample->labels},
    };
    return sorter_add(&blame->ticks, &row);
}

struct error *gpu_blame_rewind(struct gpu_blame *blame)
{
    blame->thread.tid = -1;
    TRY(sorter_rewind(&blame->stretches));
    TRY(sorter_rewind(&blame->ticks));
    TRY(sorter_next(&blame->stretches, &blame->next_stretch));
    return sorter_next(&blame->ticks, &blame->next_tick);
}

static bool starts_by(const struct blame_row *row, int64_t tid, int64_t time_ns)
{
    return row && (row->tid < tid || (row->tid == tid && row->start_ns <= time_ns));
}

/* Brings `*until_ns` forward to where a stretch begins or ends. */
static struct error *open_stretches(struct gpu_blame *blame, int64_t at_ns, int64_t *until_ns)
{
    struct thread_blame *thread = &blame->thread;
    for (size_t i = thread->open_count; i--;) {
        if (thread->open[i].row.end_ns <= at_ns)
            thread->open[i] = thread->open[--thread->open_count];
    }
    while (starts_by(blame->next_stretch, thread->tid, at_ns)) {
        const struct blame_row *row = blame->next_stretch;
        if (row->tid == thread->tid && row->end_ns > at_ns &&
            thread->open_count < MAX_OPEN_STRETCHES)
            thread->open[thread->open_count++] = (struct open_stretch){*row};
        TRY(sorter_next(&blame->stretches, &blame->next_stretch));
    }
    if (starts_by(blame->next_stretch, thread->tid, *until_ns))
        *until_ns = blame->next_stretch->start_ns;
    for (size_t i = 0; i < thread->open_count; i++)
        *until_ns = MIN(*until_ns, thread->open[i].row.end_ns);
    return NULL;
}

/* A CPU sample in this gap takes over where the time that it stands for begins. One that is still
 * ahead when its gap begins was not passed over, so any that lies behind fell between gaps. */
static struct error *take_ticks(struct gpu_blame *blame, int64_t at_ns, int64_t end_ns,
                                int64_t *until_ns)
{
    struct thread_blame *thread = &blame->thread;
    while (starts_by(blame->next_tick, thread->tid, end_ns)) {
        const struct blame_row *tick = blame->next_tick;
        bool is_in_gap = tick->tid == thread->tid && tick->start_ns > at_ns;
        int64_t from_ns = tick->start_ns - tick->amount_ns;
        if (is_in_gap && from_ns > at_ns) {
            *until_ns = MIN(*until_ns, from_ns);
            break;
        }
        if (is_in_gap) {
            thread->tick = *tick;
            thread->reach_ns = REACH_TICKS * tick->amount_ns;
            thread->credit_ns = MIN(thread->credit_ns + tick->amount_ns, thread->reach_ns);
        }
        TRY(sorter_next(&blame->ticks, &blame->next_tick));
    }
    return NULL;
}

static bool is_exact(const struct gpu_blame *blame)
{
    const struct blame_row *row = &blame->thread.open[0].row;
    return blame->has_exact_states && blame->thread.open_count == 1 &&
           row->amount_ns == row->end_ns - row->start_ns;
}

/* Of the open stretches that are running, or of those that are not, the one whose turn it is. */
static const struct culprit *choose(struct thread_blame *thread, bool is_running, int64_t length_ns)
{
    struct open_stretch *chosen = NULL;
    double earned_ns = 0;
    for (struct open_stretch *open = thread->open; open < thread->open + thread->open_count;
         open++) {
        const struct blame_row *row = &open->row;
        if (row->is_running != is_running)
            continue;
        double share_ns =
            (double)length_ns * (double)row->amount_ns / (double)(row->end_ns - row->start_ns);
        open->owed_ns += share_ns;
        earned_ns += share_ns;
        chosen = !chosen || open->owed_ns > chosen->owed_ns ? open : chosen;
    }
    if (!chosen)
        return NULL;
    chosen->owed_ns -= earned_ns;
    return &chosen->row.culprit;
}

struct error *gpu_blame_find(struct gpu_blame *blame, int64_t tid, int64_t at_ns, int64_t end_ns,
                             const struct culprit **ret, int64_t *ret_until_ns)
{
    struct thread_blame *thread = &blame->thread;
    if (thread->tid != tid)
        *thread = (struct thread_blame){tid};
    *ret_until_ns = end_ns;
    TRY(open_stretches(blame, at_ns, ret_until_ns));
    TRY(take_ticks(blame, at_ns, end_ns, ret_until_ns));

    bool has_credit = thread->credit_ns > 0 && !is_exact(blame);
    int64_t length_ns = *ret_until_ns - at_ns;
    if (!has_credit && (*ret = choose(thread, false, length_ns)))
        return NULL;
    if (!has_credit && (!thread->open_count || thread->reach_ns <= 0)) {
        *ret = choose(thread, true, length_ns);
        return NULL;
    }
    length_ns = MIN(length_ns, has_credit ? thread->credit_ns : thread->reach_ns);
    thread->reach_ns -= length_ns;
    thread->credit_ns = MAX(thread->credit_ns - length_ns, -REACH_TICKS * thread->tick.amount_ns);
    *ret = &thread->tick.culprit;
    *ret_until_ns = at_ns + length_ns;
    return NULL;
}
