/* Follows threads from birth to end, and paces the looks at them. */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "record/wall_thread.h"

/* Looks take at most this long at a time, so that the rings are emptied, and this share of a CPU.
 */
#define STEP_NS (3 * NS_PER_MS)
#define MAX_LOOKING_SHARE 0.15
/* How often processes are searched for threads that nothing has announced. */
#define SCAN_NS (50 * NS_PER_MS)
/* How long a stretch waits for its stack; that of a thread that hardly runs waits longer. */
#define HOLD_NS (400 * NS_PER_MS)
#define LONG_HOLD_NS (5 * NS_PER_SECOND)
/* Less than this without a stack is worth no warning. */
#define NOTABLE_UNSAMPLED_SHARE 0.05

enum {
    /* Beyond these, stretches with the same stack and state are merged. */
    STRETCHES_PER_SECOND = 20000,
    STRETCH_BURST = 5000,
};

struct error *wall_check(void)
{
    struct task_times times = {0};
    AUTO_CLOSE int fd = task_open_times((struct task){getpid(), gettid()});
    if (task_read_times(fd, &times) && times.runs)
        return NULL;
    return error_new("--wall needs /proc/PID/schedstat, which this kernel does not fill "
                     "(CONFIG_SCHED_INFO)");
}

/* The gaps are random, so that the looks keep step with no program. */
static void set_next_look(struct wall *wall, int64_t now_ns, int64_t spent_ns)
{
    int64_t mean_ns = MAX(LOOK_NS, (int64_t)((double)spent_ns / MAX_LOOKING_SHARE));
    wall->due_ns = now_ns + mean_ns / 2 + (int64_t)(hash_u64(now_ns) % mean_ns);
    struct itimerspec due = {
        .it_value = {wall->due_ns / NS_PER_SECOND, wall->due_ns % NS_PER_SECOND}};
    timerfd_settime(wall->timer_fd, TFD_TIMER_ABSTIME, &due, NULL);
}

struct error *wall_create(struct ledger *ledger, struct annotations *annotations, bool has_switches,
                          int wakeups, struct wall **ret)
{
    AUTO(wall_destroy) struct wall *wall = malloc(sizeof(*wall));
    TRY_ALLOC(wall);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    *wall = (struct wall){ledger,
                          annotations,
                          has_switches,
                          .timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
                          .round_start_ns = monotonic_ns(),
                          .round_ns = LOOK_NS,
                          .spare_descriptors = MIN(limit.rlim_cur / 4, 65536),
                          .budget = STRETCH_BURST};
    if (wall->timer_fd < 0 ||
        epoll_ctl(wakeups, EPOLL_CTL_ADD, wall->timer_fd, &(struct epoll_event){EPOLLIN}))
        return error_errno(errno, "cannot create a timer");
    set_next_look(wall, wall->drained_ns = wall->scanned_ns = wall->round_start_ns, 0);
    TRY(scribe_value_type(ledger->scribe, VALUE_WALL_TIME, UNIT_NANOSECONDS, &wall->value_type));
    for (enum thread_state state = 0; state < STATE_COUNT; state++) {
        TRY(scribe_string(ledger->scribe, LABEL_STATE, &wall->states[state].key));
        TRY(scribe_string(ledger->scribe, thread_state_name(state), &wall->states[state].value));
    }
    *ret = STEAL(wall);
    return NULL;
}

static void remove_thread(struct wall *wall, struct wall_thread *thread)
{
    map_remove(&wall->by_tid, thread->task.tid);
    wall->threads.items[thread->index] = NULL;
    wall->free_places.items[wall->free_places.count++] = thread->index;
    wall_forget_looks(wall, thread);
    vec_deinit(&thread->switches.ended);
    vec_deinit(&thread->awake);
    vec_deinit(&thread->unseen);
    free(thread);
}

void wall_destroy(struct wall *wall)
{
    if (!wall)
        return;
    VEC_FOREACH (thread, &wall->threads) {
        if (*thread)
            remove_thread(wall, *thread);
    }
    vec_deinit(&wall->threads);
    vec_deinit(&wall->free_places);
    map_deinit(&wall->by_tid);
    buffer_deinit(&wall->stack_copy);
    close_cleanup(&wall->timer_fd);
    free(wall);
}

static struct wall_thread *find_thread(const struct wall *wall, uint32_t tid)
{
    uint32_t index = map_get(&wall->by_tid, tid);
    return index == MAP_ABSENT ? NULL : wall->threads.items[index];
}

/* From the event on, which is its birth if it is a fork. */
static struct error *add_thread(struct wall *wall, const struct event *event, bool has_switches,
                                struct wall_thread **ret)
{
    if (!wall->free_places.count) {
        TRY_ALLOC(vec_reserve(&wall->free_places, wall->threads.count + 1) &&
                  vec_push(&wall->threads, NULL));
        wall->free_places.items[wall->free_places.count++] = wall->threads.count - 1;
    }
    uint32_t index = wall->free_places.items[wall->free_places.count - 1];
    AUTO_FREE struct wall_thread *thread = malloc(sizeof(*thread));
    TRY_ALLOC(thread && map_put(&wall->by_tid, event->tid, index));
    wall->free_places.count--;
    int64_t time_ns = event->time_ns;
    bool is_newborn = event->kind == EVENT_FORK;
    *thread = (struct wall_thread){
        .task = {event->pid, event->tid},
        .index = index,
        .program = {time_ns, event->pid},
        .born_ns = time_ns,
        .since_ns = time_ns,
        .flushed_ns = time_ns,
        .is_newborn = is_newborn || event->kind == EVENT_EXEC,
        .name_is_stale = true,
        .has_switches = true,
        .switches = {is_newborn ? STATE_RUNNABLE : STATE_COUNT, time_ns},
        .times_fd = -1,
    };
    if (!has_switches)
        sums_begin(thread, thread->is_newborn);
    const struct wall_thread *creator = is_newborn ? find_thread(wall, event->parent_tid) : NULL;
    const struct tracked_process *process = tracker_find(wall->ledger->tracker, event->pid);
    if (event->name[0] || creator)
        copy_name(thread->name, event->name[0] ? event->name : creator->name);
    else
        task_read_name(thread->task, thread->name);
    if (process)
        thread->program = process->program;
    else
        copy_name(thread->program.name, creator ? creator->program.name : thread->name);
    if (!thread->name[0])
        copy_name(thread->name, thread->program.name);
    *ret = wall->threads.items[index] = STEAL(thread);
    return NULL;
}

/* Records all of the thread's life up to `time_ns`. */
static struct error *settle(struct wall *wall, struct wall_thread *thread, int64_t time_ns)
{
    TRY(thread->has_switches ? switches_advance(wall, thread, time_ns)
                             : sums_advance(wall, thread, time_ns, true));
    TRY(wall_settle_unseen(wall, thread, INT64_MAX));
    return wall_settle_awake(wall, thread, 0);
}

static struct error *end_thread(struct wall *wall, struct wall_thread *thread, int64_t time_ns)
{
    TRY(settle(wall, thread, time_ns));
    remove_thread(wall, thread);
    return NULL;
}

/* For a thread that is found to be gone. */
static int64_t likely_end(const struct wall_thread *thread, int64_t found_ns)
{
    if (thread->has_switches)
        return thread->flushed_ns;
    const struct sum_track *sums = &thread->sums;
    return sums->ending ? sums->alive_ns : (sums->alive_ns + MAX(found_ns, sums->alive_ns)) / 2;
}

/* What a process does to all its threads. */
static struct error *take_process_event(struct wall *wall, const struct event *event)
{
    VEC_FOREACH (place, &wall->threads) {
        struct wall_thread *thread = *place;
        if (!thread || thread->task.pid != event->pid)
            continue;
        if (event->kind == EVENT_REAPED) {
            TRY(end_thread(wall, thread, likely_end(thread, event->time_ns)));
        } else if (event->kind == EVENT_USED) {
            thread->sums.alive_ns = MAX(thread->sums.alive_ns, event->time_ns);
            thread->sums.ending = true;
        } else {
            TRY(settle(wall, thread, event->time_ns));
            thread->sums.ending = false;
        }
    }
    return NULL;
}

/* A lost record would leave a thread in the wrong state for good. */
static struct error *give_up_switches(struct wall *wall)
{
    wall->lost_switches |= wall->has_switches;
    wall->has_switches = false;
    VEC_FOREACH (thread, &wall->threads) {
        if (!*thread || !(*thread)->has_switches)
            continue;
        TRY(switches_advance(wall, *thread, (*thread)->since_ns));
        sums_begin(*thread, false);
    }
    return NULL;
}

struct error *wall_take(struct wall *wall, const struct event *event)
{
    struct wall_thread *thread = find_thread(wall, event->tid);
    switch (event->kind) {
    case EVENT_SWITCH:
        if (!thread && wall->has_switches)
            TRY(add_thread(wall, event, true, &thread));
        return thread && thread->has_switches ? switches_take(wall, thread, event) : NULL;
    case EVENT_FORK:
        return thread ? NULL : add_thread(wall, event, wall->has_switches, &thread);
    case EVENT_EXEC:
        TRY(take_process_event(wall, event));
        /* fall through */
    case EVENT_THREAD_NAME:
        if (!thread)
            return add_thread(wall, event, wall->has_switches, &thread);
        copy_name(thread->name, event->name);
        return NULL;
    case EVENT_THREAD_SUMS:
        if (!thread || thread->has_switches)
            return NULL;
        copy_name(thread->name, event->name);
        sums_take_last_word(thread, event);
        return NULL;
    case EVENT_THREAD_EXIT:
        return thread ? end_thread(wall, thread, event->time_ns) : NULL;
    case EVENT_USED:
    case EVENT_REAPED:
    case EVENT_PAUSE:
    case EVENT_RESUME:
        return take_process_event(wall, event);
    case EVENT_LOST:
        return give_up_switches(wall);
    default:
        return NULL;
    }
}

struct error *wall_take_sample(struct wall *wall, const struct event *event, int64_t cpu_ns,
                               const struct raw_stack *stack, uint32_t *ret_slot)
{
    struct wall_thread *thread = find_thread(wall, event->tid);
    *ret_slot = thread ? wall_slot(thread) : SCRIBE_SLOT(0);
    if (!thread)
        return scribe_fill_slot(wall->ledger->scribe, *ret_slot, stack, event->ticks);
    if (event->name[0])
        copy_name(thread->name, event->name);
    TRY(thread->has_switches ? switches_take_sample(wall, thread, event->time_ns)
                             : sums_take_sample(wall, thread, event->time_ns, cpu_ns));

    /* The scheduler's clock and the sampler's differ a little, and the last sample of a thread
     * stands for the time after it too. What is older than that belongs to the sample before. */
    int64_t reach_ns = cpu_ns + cpu_ns / 8, interval_ns = wall->ledger->interval_ns;
    int64_t credit_ns = thread->has_sample ? thread->sample_credit_ns : 2 * interval_ns;
    TRY(wall_settle_awake(wall, thread, reach_ns + credit_ns + 1));
    TRY(scribe_fill_slot(wall->ledger->scribe, *ret_slot, stack, event->ticks));
    thread->has_sample = true;
    thread->sample_labels = annotations_labels(wall->annotations, event->tid);
    thread->sample_credit_ns = reach_ns + credit_ns;
    TRY(wall_settle_awake(wall, thread, 0));
    thread->sample_credit_ns = MIN(thread->sample_credit_ns, 2 * interval_ns);
    return NULL;
}

/* With switch records, only a process that has shed them lacks threads: one that gains privileges.
 */
static struct error *find_new_threads(struct wall *wall)
{
    CLEANUP(map_deinit) struct map counts = {0};
    VEC_FOREACH (thread, &wall->threads) {
        uint32_t pid = *thread ? (*thread)->task.pid : 0;
        uint32_t known = map_get(&counts, pid);
        TRY_ALLOC(map_put(&counts, pid, known == MAP_ABSENT ? 1 : known + 1));
    }
    CLEANUP(vec_deinit) id_list tids = {0};
    VEC_FOREACH (process, &wall->ledger->tracker->processes) {
        uint32_t pid = (*process)->program.pid, known = map_get(&counts, pid);
        if (known != MAP_ABSENT && (wall->has_switches || known == proc_count_threads(pid)))
            continue;
        tids.count = 0;
        TRY(proc_list_threads(pid, &tids));
        VEC_FOREACH (tid, &tids) {
            struct event found = {EVENT_ATTACH, (wall->scanned_ns + wall->drained_ns) / 2, pid,
                                  *tid};
            struct wall_thread *thread;
            struct task_wait wait;
            if (!find_thread(wall, *tid) &&
                task_read_wait((struct task){pid, *tid}, &wait) != TASK_GONE)
                TRY(add_thread(wall, &found, false, &thread));
        }
    }
    return NULL;
}

static bool is_overdue(const struct wall *wall, const struct wall_thread *thread)
{
    int64_t held_ns = 0;
    VEC_FOREACH (stretch, &thread->awake)
        held_ns += stretch->amount_ns;
    int64_t hold_ns = held_ns > 2 * wall->ledger->interval_ns ? HOLD_NS : LONG_HOLD_NS;
    return held_ns && wall->drained_ns - thread->awake.items->start_ns > hold_ns;
}

static struct error *step_thread(struct wall *wall, struct wall_thread *thread)
{
    int64_t now_ns = wall->drained_ns;
    bool is_due = now_ns - thread->flushed_ns >= FLUSH_NS, gone;
    TRY((thread->has_switches ? switches_step : sums_step)(wall, thread, is_due, &gone));
    if (gone)
        return end_thread(wall, thread, likely_end(thread, now_ns));
    if (thread->unseen.count)
        TRY(wall_settle_unseen(wall, thread, now_ns - HOLD_NS));
    if (!is_due)
        return NULL;
    thread->flushed_ns = now_ns;
    return is_overdue(wall, thread) ? wall_settle_awake(wall, thread, 0) : NULL;
}

struct error *wall_step(struct wall *wall, int64_t drained_ns)
{
    int64_t earned = (drained_ns - wall->drained_ns) / (NS_PER_SECOND / STRETCHES_PER_SECOND);
    wall->budget = MIN(wall->budget + earned, STRETCH_BURST);
    wall->drained_ns = drained_ns;
    int64_t start_ns = monotonic_ns(), now_ns = start_ns;
    if (start_ns < wall->due_ns)
        return NULL;
    if (drained_ns - wall->scanned_ns >= SCAN_NS) {
        TRY(find_new_threads(wall));
        wall->scanned_ns = drained_ns;
    }
    for (; wall->cursor < wall->threads.count && now_ns - start_ns < STEP_NS; wall->cursor++) {
        struct wall_thread *thread = wall->threads.items[wall->cursor];
        if (thread)
            TRY(step_thread(wall, thread));
        now_ns = wall->cursor % 16 ? now_ns : monotonic_ns();
    }
    now_ns = monotonic_ns();
    if (wall->cursor == wall->threads.count) {
        wall->cursor = 0;
        wall->round_ns += (now_ns - wall->round_start_ns - wall->round_ns) / 8;
        wall->round_start_ns = now_ns;
    }
    /* One look may be slow, as the first at a large library is. */
    set_next_look(wall, now_ns, MIN(now_ns - start_ns, STEP_NS));
    return NULL;
}

struct error *wall_add_state(struct wall *wall, enum thread_state state, uint32_t *labels)
{
    return scribe_labels(wall->ledger->scribe, *labels, wall->states[state], labels);
}

struct error *wall_finish(struct wall *wall, int64_t end_ns)
{
    struct scribe *scribe = wall->ledger->scribe;
    wall->drained_ns = end_ns;
    VEC_FOREACH (thread, &wall->threads) {
        bool gone = false;
        if (*thread)
            TRY(((*thread)->has_switches ? switches_step : sums_step)(wall, *thread, true, &gone));
        if (*thread)
            TRY(end_thread(wall, *thread, gone ? likely_end(*thread, end_ns) : end_ns));
    }
    TRY(scribe_set_fact(scribe, FACT_THREAD_STATES, wall->has_switches ? "switches" : "sums"));
    if (wall->lost_switches)
        TRY(scribe_warn(scribe,
                        "switch records came faster than they could be taken in. From then "
                        "on, the amounts of wall-time hold and their moments are approximate"));
    if (wall->lost_ns)
        TRY(scribe_warn(scribe,
                        "%.3f s of wall-time were lost: the file could not be written fast enough",
                        (double)wall->lost_ns / NS_PER_SECOND));
    double share = (double)wall->unsampled_ns / (double)MAX(wall->total_ns, 1);
    if (wall->hidden_name[0] && share > NOTABLE_UNSAMPLED_SHARE)
        return scribe_warn(
            scribe,
            "%.0f%% of wall-time is [unsampled]: this user may not read the memory of "
            "%s. Run with sudo, or start it with stackheat",
            100 * share, wall->hidden_name);
    return NULL;
}
