/* Divides a thread's life at its switch records.
 *
 * They do not tell when a sleeper was woken, only when it got a CPU. The scheduler's sum of waiting
 * does: what preemptions do not explain of it is taken off the ends of the waits. */
#include "base/macros.h"
#include "record/wall_thread.h"

/* So much of a wait that goes on is held back, since it may turn out to have been runnable. */
#define HELD_BACK_NS (100 * NS_PER_MS)

/* A look comes after a drain, so only the next one tells which wait it has seen. */
static void bind_sighting(struct switch_track *track, int64_t time_ns)
{
    struct sighting *pending = &track->pending;
    if (!pending->time_ns || pending->time_ns > time_ns)
        return;
    if (track->state == STATE_COUNT)
        track->state = pending->activity == TASK_AWAKE ? STATE_RUNNING : STATE_BLOCKED;
    if (track->state == STATE_BLOCKED && pending->stack && !track->bound.stack &&
        pending->time_ns >= track->state_start_ns)
        track->bound = *pending;
    pending->time_ns = 0;
}

static struct error *divide(struct wall *wall, struct wall_thread *thread, int64_t time_ns,
                            bool is_whole_run)
{
    struct switch_track *track = &thread->switches;
    if (time_ns <= thread->since_ns)
        return NULL;
    struct stretch stretch = stretch_over(track->state, thread->since_ns, time_ns);
    stretch.is_whole_run = is_whole_run;
    thread->since_ns = time_ns;
    if (track->state == STATE_RUNNABLE)
        track->wait_told_ns += stretch.amount_ns;
    if (track->state != STATE_BLOCKED)
        return stretch_add(wall, &thread->awake, stretch);
    stretch.stack = track->bound.stack;
    stretch.place = track->place;
    return stretch_add(wall, &track->ended, stretch);
}

struct error *switches_take(struct wall *wall, struct wall_thread *thread,
                            const struct event *event)
{
    struct switch_track *track = &thread->switches;
    bool comes_in = event->state == STATE_RUNNING;
    bind_sighting(track, event->time_ns);
    if (track->state == STATE_COUNT)
        track->state = comes_in ? STATE_BLOCKED : STATE_RUNNING;
    bool is_whole_run = track->was_woken && thread->since_ns == track->state_start_ns &&
                        event->state == STATE_BLOCKED;
    TRY(divide(wall, thread, event->time_ns, is_whole_run));
    track->was_woken = track->state == STATE_BLOCKED;

    /* A wait shorter than the gap between looks is seen by luck, and stands for those that were
     * not. */
    int64_t length_ns = event->time_ns - track->state_start_ns;
    if (track->bound.stack)
        wall_credit_site(thread, &track->bound, MAX(track->bound.gap_ns - length_ns, 0), length_ns);
    track->bound.stack = 0;
    track->state = event->state;
    track->state_start_ns = event->time_ns;
    track->active = true;
    if (event->state == STATE_BLOCKED)
        track->place = wall_place(wall, thread);
    return NULL;
}

struct error *switches_take_sample(struct wall *wall, struct wall_thread *thread, int64_t time_ns)
{
    if (thread->switches.state == STATE_COUNT)
        thread->switches.state = STATE_RUNNING;
    return thread->switches.state == STATE_RUNNING ? divide(wall, thread, time_ns, false) : NULL;
}

/* Passes the waits that have ended on. They share `woken_ns` of being runnable. */
static struct error *end_waits(struct wall *wall, struct wall_thread *thread, int64_t woken_ns)
{
    struct switch_track *track = &thread->switches;
    int64_t waits = 0;
    VEC_FOREACH (wait, &track->ended)
        waits += wait->count;
    VEC_FOREACH (wait, &track->ended) {
        struct stretch woken = *wait;
        woken.state = STATE_RUNNABLE;
        woken.amount_ns = MIN(MAX(woken_ns, 0) / MAX(waits, 1) * wait->count, wait->amount_ns);
        waits -= wait->count;
        woken_ns -= woken.amount_ns;
        track->wait_told_ns += woken.amount_ns;
        wait->amount_ns -= woken.amount_ns;
        if (wait->count == 1)
            wait->end_ns = woken.start_ns = wait->end_ns - woken.amount_ns;
        TRY(wall_record(wall, thread, *wait));
        TRY(wall_record(wall, thread, woken));
    }
    track->ended.count = 0;
    return NULL;
}

struct error *switches_step(struct wall *wall, struct wall_thread *thread, bool is_due,
                            bool *ret_gone)
{
    struct switch_track *track = &thread->switches;
    int64_t now_ns = wall->drained_ns;
    bind_sighting(track, now_ns);
    bool sleeps = track->state == STATE_BLOCKED;
    bool was_gone = thread->last_look.time_ns && thread->last_look.activity == TASK_GONE;
    *ret_gone = false;

    if (track->active || was_gone || track->state == STATE_COUNT ||
        (sleeps ? !track->bound.stack : is_due)) {
        struct sighting *sighting = &track->pending;
        bool is_first = !thread->last_look.time_ns;
        TRY(wall_look(wall, thread, sighting));
        /* The record of its end has had a drain in which to come. */
        *ret_gone = was_gone && sighting->activity == TASK_GONE;
        if (is_first && !thread->is_newborn)
            track->wait_told_ns = sighting->times.wait_ns;
        int64_t woken_ns = sighting->times.wait_ns - track->wait_told_ns;
        /* A preemption that has ended since the drain is in the sum already. */
        if (track->state == STATE_RUNNABLE)
            woken_ns -= sighting->time_ns - thread->since_ns;
        TRY(end_waits(wall, thread, woken_ns));
        track->active = false;
    }
    /* The next drain is about to give this wait its stack, or to tell of the thread's end. */
    bool is_open =
        (sleeps && !track->bound.stack && track->pending.time_ns && track->pending.stack) ||
        (thread->last_look.time_ns && thread->last_look.activity == TASK_GONE);
    if (!is_due || is_open || track->state == STATE_COUNT)
        return NULL;
    TRY(divide(wall, thread, now_ns - (sleeps ? HELD_BACK_NS : 0), false));
    return end_waits(wall, thread, 0);
}

bool switches_are_idle(const struct wall_thread *thread)
{
    const struct switch_track *track = &thread->switches;
    return track->bound.stack && !track->pending.time_ns && !track->active;
}

struct error *switches_advance(struct wall *wall, struct wall_thread *thread, int64_t time_ns)
{
    struct switch_track *track = &thread->switches;
    bind_sighting(track, MAX(time_ns, track->pending.time_ns));
    if (track->state == STATE_COUNT)
        track->state = STATE_RUNNING;
    TRY(divide(wall, thread, time_ns, false));
    return end_waits(wall, thread, 0);
}
