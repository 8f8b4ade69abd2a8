/* Divides a thread's life by the scheduler's sums, where there are no switch records.
 *
 * Between two looks the sums tell how long the thread ran and was runnable, and the rest of the
 * time it was blocked. They do not tell in what order, so the amounts are right and their places
 * are only as exact as the looks are frequent. Running time is recorded with each CPU sample. */
#include "base/macros.h"
#include "record/wall_thread.h"

/* The sums of a thread that is awake lag behind, so its time is divided only this often. */
#define AWAKE_WINDOW_NS (100 * NS_PER_MS)
/* A thread that keeps a CPU for less than this is hardly ever preempted. */
#define SHORT_RUN_NS NS_PER_MS
/* All threads that have been asleep for long are looked at this often a second, in all. */
#define IDLE_LOOKS_PER_SECOND 3000

void sums_begin(struct wall_thread *thread, bool is_newborn)
{
    thread->has_switches = false;
    thread->sums = (struct sum_track){.has_base = is_newborn, .alive_ns = thread->since_ns};
}

void sums_take_last_word(struct wall_thread *thread, const struct event *event)
{
    struct sum_track *track = &thread->sums;
    track->latest.run_ns = MAX(track->latest.run_ns, event->amount);
    track->last_sleeps = event->ticks;
    track->alive_ns = MAX(track->alive_ns, event->time_ns);
    track->ending = true;
}

struct error *sums_take_sample(struct wall *wall, struct wall_thread *thread, int64_t time_ns,
                               int64_t cpu_ns)
{
    struct sum_track *track = &thread->sums;
    /* The sample that ends a very long system call stands for all of it. */
    if (cpu_ns > 2 * wall->ledger->interval_ns)
        cpu_ns -= MIN(track->written_off_ns, cpu_ns - wall->ledger->interval_ns);
    track->written_off_ns = 0;
    /* Whatever else a sample stands for, the thread cannot have run for longer than it has lived.
     */
    cpu_ns = MIN(cpu_ns, track->owed_ns + time_ns - thread->since_ns);
    track->alive_ns = MAX(track->alive_ns, time_ns);
    if (cpu_ns <= 0)
        return NULL;
    track->owed_ns -= cpu_ns;
    return stretch_add(wall, &thread->awake,
                       stretch_over(STATE_RUNNING, time_ns - cpu_ns, time_ns));
}

static struct error *record_wait(struct wall *wall, struct wall_thread *thread,
                                 const struct sighting *sighting, struct stretch stretch)
{
    stretch.stack = sighting->stack;
    stretch.place = sighting->place;
    wall_credit_site(thread, sighting, -stretch.amount_ns, 0);
    return wall_record(wall, thread, stretch);
}

static struct stretch spread(enum thread_state state, int64_t start_ns, int64_t end_ns,
                             int64_t amount_ns)
{
    return (struct stretch){start_ns, end_ns, amount_ns, state, .count = 2};
}

/* Divides the time up to `next`, which has a stack if the thread sleeps there. */
static struct error *divide(struct wall *wall, struct wall_thread *thread,
                            const struct sighting *next, bool has_slept)
{
    struct sum_track *track = &thread->sums;
    const struct sighting *prior = &track->prior;
    int64_t start_ns = thread->since_ns, end_ns = MAX(next->time_ns, start_ns);
    int64_t length_ns = end_ns - start_ns;
    int64_t runs = (int64_t)(next->times.runs - track->base.runs);
    int64_t run_ns = CLAMP(next->times.run_ns - track->base.run_ns, 0, length_ns);
    int64_t wait_ns = CLAMP(next->times.wait_ns - track->base.wait_ns, 0, length_ns - run_ns);
    /* Such as the time that a virtual machine's host has taken. */
    if (!has_slept)
        wait_ns = length_ns - run_ns;
    int64_t blocked_ns = length_ns - run_ns - wait_ns;

    /* The wait before ended by the look after it, and the next began after the look before it. If
     * there were others between them, each of the two stands for half of that time. */
    int64_t before_ns = prior->stack ? (track->after_prior_ns ?: end_ns) - start_ns : 0;
    int64_t after_ns = next->stack ? MIN(next->gap_ns, length_ns) : 0;
    double share =
        MIN((double)blocked_ns / (double)MAX(before_ns + after_ns, 1), runs > 1 ? .5 : 1);
    before_ns = (int64_t)((double)before_ns * share);
    after_ns = (int64_t)((double)after_ns * share);
    int64_t middle_ns = start_ns + before_ns, last_ns = end_ns - after_ns;
    if (before_ns)
        TRY(record_wait(wall, thread, prior, stretch_over(STATE_BLOCKED, start_ns, middle_ns)));
    if (after_ns)
        TRY(record_wait(wall, thread, next, stretch_over(STATE_BLOCKED, last_ns, end_ns)));

    struct stretch unseen =
        spread(STATE_BLOCKED, middle_ns, last_ns, blocked_ns - before_ns - after_ns);
    struct stretch runnable = spread(STATE_RUNNABLE, middle_ns, last_ns, wait_ns);
    unseen.place = runnable.place = wall_place(wall, thread);
    TRY(wall_record(wall, thread, unseen));
    bool was_woken = has_slept && run_ns < runs * SHORT_RUN_NS;
    if (was_woken && prior->stack)
        TRY(record_wait(wall, thread, prior, runnable));
    else
        TRY(was_woken ? wall_record(wall, thread, runnable)
                      : stretch_add(wall, &thread->awake, runnable));

    track->owed_ns += run_ns;
    if (runs > 0)
        track->mean_run_ns = has_slept ? run_ns / runs : 0;
    track->base = next->times;
    track->prior = *next;
    track->after_prior_ns = 0;
    thread->since_ns = end_ns;
    return NULL;
}

/* Running time that has waited for a sample in vain, all but `keep_ns` of it. */
static struct error *write_off(struct wall *wall, struct wall_thread *thread, int64_t keep_ns)
{
    struct sum_track *track = &thread->sums;
    int64_t amount_ns = track->owed_ns - keep_ns, end_ns = thread->since_ns;
    if (amount_ns <= 0)
        return NULL;
    track->owed_ns -= amount_ns;
    track->written_off_ns += amount_ns;
    int64_t start_ns = MIN(MAX(thread->flushed_ns, thread->born_ns), end_ns - amount_ns);
    struct stretch stretch = spread(STATE_RUNNING, start_ns, end_ns, amount_ns);
    stretch.is_whole_run = track->mean_run_ns;
    stretch.count += track->mean_run_ns ? amount_ns / track->mean_run_ns : 0;
    return stretch_add(wall, &thread->awake, stretch);
}

static struct error *divide_awake(struct wall *wall, struct wall_thread *thread,
                                  struct sighting sighting, int64_t lag_ns)
{
    struct sum_track *track = &thread->sums;
    int64_t sleeps = task_count_sleeps(thread->task);
    if (sighting.activity == TASK_GONE && track->ending)
        sleeps = track->last_sleeps;
    bool has_slept = track->prior.stack || sleeps != track->sleeps;
    int64_t told_ns =
        sighting.times.run_ns - track->base.run_ns + sighting.times.wait_ns - track->base.wait_ns;
    sighting.time_ns -= CLAMP(sighting.time_ns - thread->since_ns - told_ns, 0, lag_ns);
    sighting.stack = 0;
    track->sleeps = track->last_sleeps = sleeps;
    return divide(wall, thread, &sighting, has_slept);
}

int64_t sums_idle_until(const struct wall *wall, const struct wall_thread *thread)
{
    int64_t period_ns = (int64_t)wall->by_tid.count * (NS_PER_SECOND / IDLE_LOOKS_PER_SECOND);
    int64_t idle_ns = thread->last_look.time_ns - thread->sums.moved_ns;
    if (!thread->last_look.stack)
        return 0;
    return thread->last_look.time_ns + MIN(period_ns, idle_ns / 4) - LOOK_NS;
}

struct error *sums_step(struct wall *wall, struct wall_thread *thread, bool is_due, bool *ret_gone)
{
    struct sum_track *track = &thread->sums;
    int64_t looked_ns = MAX(thread->last_look.time_ns, thread->born_ns);
    struct sighting sighting;
    TRY(wall_look(wall, thread, &sighting));
    if ((*ret_gone = sighting.activity == TASK_GONE))
        return NULL;
    sighting.gap_ns = sighting.time_ns - looked_ns;
    track->alive_ns = sighting.time_ns;
    track->latest = sighting.times;
    /* Another thread may name it while it sleeps, which is usual only at its start. */
    thread->name_is_stale |=
        sighting.time_ns - MAX(track->moved_ns, thread->born_ns) < 2 * FLUSH_NS;
    if (sighting.stack)
        wall_credit_site(thread, &sighting, sighting.gap_ns, 0);
    if (!track->has_base) {
        /* Until this first look, it is taken to have done what it does now. */
        track->has_base = true;
        track->base = sighting.times;
        track->base.run_ns -= sighting.stack ? 0 : sighting.time_ns - thread->since_ns;
        track->sleeps = track->last_sleeps = task_count_sleeps(thread->task);
        track->prior = sighting;
    }

    if (sighting.stack && track->prior.stack && sighting.times.runs == track->base.runs) {
        track->prior.time_ns = sighting.time_ns;
        return is_due ? sums_advance(wall, thread, sighting.time_ns, false) : NULL;
    }
    track->moved_ns = sighting.time_ns;
    if (track->prior.stack && !track->after_prior_ns) {
        TRY(sums_advance(wall, thread, track->prior.time_ns, false));
        track->after_prior_ns = sighting.time_ns;
    }
    if (sighting.stack)
        TRY(divide(wall, thread, &sighting, true));
    else if (sighting.time_ns - thread->since_ns >= AWAKE_WINDOW_NS)
        TRY(divide_awake(wall, thread, sighting, kernel_tick_ns()));
    return is_due ? write_off(wall, thread, 4 * wall->ledger->interval_ns) : NULL;
}

struct error *sums_advance(struct wall *wall, struct wall_thread *thread, int64_t time_ns,
                           bool is_end)
{
    struct sum_track *track = &thread->sums;
    int64_t asleep_ns = MIN(time_ns, track->prior.time_ns);
    if (track->prior.stack && asleep_ns > thread->since_ns) {
        TRY(record_wait(wall, thread, &track->prior,
                        stretch_over(STATE_BLOCKED, thread->since_ns, asleep_ns)));
        thread->since_ns = asleep_ns;
    }
    if (!is_end)
        return NULL;
    struct sighting end = {TASK_GONE, time_ns, .times = track->latest};
    TRY(divide_awake(wall, thread, end, 0));
    return write_off(wall, thread, 0);
}
