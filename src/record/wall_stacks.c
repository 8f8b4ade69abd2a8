/* Gives stretches their stacks, and records them.
 *
 * A stretch in which the thread was awake gets the stack of its next CPU sample. A wait that a look
 * has seen has its own. The hard case is a wait that fell between two looks. Giving it the stack
 * of the next one seen would favour long waits, which are seen more often. So each stack has a
 * credit: a look that finds the thread there adds the time that it stands for, and what is recorded
 * there is taken off. An unseen wait goes where the credit is highest, which keeps every stack's
 * total unbiased; and to a stack with waits of its own length first, which mostly makes it right.
 */
#include "base/macros.h"
#include "record/wall_thread.h"

/* A stack that has not been seen for this long says nothing about the present. */
#define SITE_LIFE_NS (2 * NS_PER_SECOND)
/* A run this short is mostly the kernel's way out of one wait and into the next. */
#define BRIEF_RUN_NS (50 * NS_PER_US)
/* The bounds of a credit, in gaps between looks. */
#define MAX_CREDIT_GAPS 16
#define MAX_DEBT_GAPS 4

enum {
    /* How far back a stretch looks for its like, and how many a list holds unmerged. */
    MERGE_REACH = 8,
    MAX_UNMERGED = 1024,
    BEST_RANK = 4,
};

struct error *stretch_add(struct wall *wall, stretch_list *list, struct stretch stretch)
{
    if (stretch.amount_ns <= 0)
        return NULL;
    bool merges = wall->budget <= 0 || list->count >= MAX_UNMERGED;
    for (size_t back = 1; merges && back <= MIN(list->count, MERGE_REACH); back++) {
        struct stretch *like = &list->items[list->count - back];
        if (like->state != stretch.state || like->stack != stretch.stack ||
            like->place.labels != stretch.place.labels)
            continue;
        like->start_ns = MIN(like->start_ns, stretch.start_ns);
        like->end_ns = MAX(like->end_ns, stretch.end_ns);
        like->amount_ns += stretch.amount_ns;
        like->count += stretch.count;
        return NULL;
    }
    wall->budget -= wall->budget > 0;
    TRY_ALLOC(vec_push(list, stretch));
    return NULL;
}

struct error *wall_name_wait(struct wall *wall, const struct raw_stack *stack, long syscall,
                             uint32_t *ret)
{
    struct scribe *scribe = wall->ledger->scribe;
    TRY(scribe_stack(scribe, stack, ret));
    if (syscall >= 0) {
        char room[32];
        uint32_t name;
        TRY(scribe_string(scribe, syscall_name(syscall, room), &name));
        TRY(scribe_leaf(scribe, *ret, name, FRAME_KERNEL, ret));
    }
    TRY_ALLOC(!stack->awaits_lock || map_put(&wall->lock_waits, *ret, true));
    return NULL;
}

static struct error *write_stretch(struct wall *wall, struct wall_thread *thread,
                                   struct stretch stretch)
{
    struct scribe *scribe = wall->ledger->scribe;
    const struct tracked_process *process = tracker_find(wall->ledger->tracker, thread->task.pid);
    if (!scribe_has_room(scribe)) {
        wall->lost_ns += stretch.amount_ns;
        return NULL;
    }
    if (process) {
        thread->program = process->program;
        thread->process_labels = process->labels;
    }
    if (!thread->has_switches && thread->name_is_stale) {
        task_read_name(thread->task, thread->name);
        thread->name_is_stale = false;
    }
    wall->total_ns += stretch.amount_ns;
    wall->unsampled_ns += stretch.stack == wall->ledger->unsampled_stack ? stretch.amount_ns : 0;
    struct sample_value value = {wall->value_type, (double)stretch.amount_ns};
    struct sample sample = {
        stretch.start_ns, stretch.stack,    .labels = stretch.place.labels,
        .value_count = 1, .values = &value, .duration_ns = stretch.end_ns - stretch.start_ns};
    TRY(scribe_thread(scribe, &thread->program, thread->task.tid, thread->name, &sample.thread));
    TRY(wall_add_state(wall, stretch.state, &sample.labels));
    if (stretch.state != STATE_RUNNING && map_get(&wall->lock_waits, stretch.stack) != MAP_ABSENT)
        TRY(scribe_add_label(scribe, LABEL_INTERPRETER_LOCK, "waiting", &sample.labels));
    TRY(scribe_join_labels(scribe, thread->process_labels, &sample.labels));
    return scribe_add_sample(scribe, &sample);
}

struct error *wall_record(struct wall *wall, struct wall_thread *thread, struct stretch stretch)
{
    if (stretch.amount_ns <= 0 || thread->is_paused)
        return NULL;
    return stretch.stack ? write_stretch(wall, thread, stretch)
                         : stretch_add(wall, &thread->unseen, stretch);
}

struct stretch stretch_split(struct stretch *stretch, int64_t amount_ns)
{
    struct stretch front = *stretch;
    front.amount_ns = amount_ns;
    if (stretch->count == 1)
        front.end_ns = stretch->start_ns += amount_ns;
    stretch->amount_ns -= amount_ns;
    return front;
}

static uint32_t stack_without_sample(const struct wall *wall, const struct wall_thread *thread,
                                     const struct stretch *stretch)
{
    const struct wait_site *latest = thread->sites;
    for (const struct wait_site *site = latest; site < thread->sites + ARRAY_SIZE(thread->sites);
         site++)
        latest = site->seen_ns > latest->seen_ns ? site : latest;
    bool is_brief = stretch->is_whole_run && stretch->amount_ns < stretch->count * BRIEF_RUN_NS;
    return is_brief && latest->stack ? latest->stack : wall->ledger->unsampled_stack;
}

static struct error *record_awake(struct wall *wall, struct wall_thread *thread,
                                  struct stretch stretch)
{
    int64_t credit_ns = thread->has_sample ? thread->sample_credit_ns : 0;
    int64_t covered_ns = stretch.state == STATE_RUNNING ? MIN(credit_ns, stretch.amount_ns)
                         : credit_ns                    ? stretch.amount_ns
                                                        : 0;
    thread->sample_credit_ns -= stretch.state == STATE_RUNNING ? covered_ns : 0;
    struct stretch covered = stretch_split(&stretch, covered_ns);
    covered.stack = wall_slot(thread);
    covered.place = thread->sample_place;
    stretch.stack = stack_without_sample(wall, thread, &stretch);
    stretch.place = wall_place(wall, thread);
    TRY(wall_record(wall, thread, covered));
    return wall_record(wall, thread, stretch);
}

struct error *wall_settle_awake(struct wall *wall, struct wall_thread *thread, int64_t keep_ns)
{
    stretch_list *awake = &thread->awake;
    int64_t excess_ns = -keep_ns;
    VEC_FOREACH (stretch, awake)
        excess_ns += stretch->state == STATE_RUNNING ? stretch->amount_ns : 0;
    size_t done = 0;
    for (; done < awake->count && (excess_ns > 0 || !keep_ns); done++) {
        struct stretch *stretch = &awake->items[done];
        if (stretch->state == STATE_RUNNING && stretch->amount_ns > excess_ns) {
            TRY(record_awake(wall, thread, stretch_split(stretch, excess_ns)));
            break;
        }
        excess_ns -= stretch->state == STATE_RUNNING ? stretch->amount_ns : 0;
        TRY(record_awake(wall, thread, *stretch));
    }
    awake->count -= done;
    if (done)
        memmove(awake->items, awake->items + done, awake->count * sizeof(*awake->items));
    return NULL;
}

void wall_credit_site(struct wall_thread *thread, const struct sighting *sighting,
                      int64_t credit_ns, int64_t length_ns)
{
    if (thread->is_paused || sighting->time_ns < thread->sites_since_ns)
        return;
    struct wait_site *site = thread->sites;
    bool is_known = false;
    for (size_t i = 0; i < ARRAY_SIZE(thread->sites) && !is_known; i++) {
        struct wait_site *other = &thread->sites[i];
        is_known = other->stack == sighting->stack && other->range == sighting->place.range;
        site = is_known || other->seen_ns < site->seen_ns ? other : site;
    }
    if (!is_known || sighting->time_ns - site->seen_ns > SITE_LIFE_NS)
        *site = (struct wait_site){sighting->stack, sighting->place.range,
                                   sighting->activity == TASK_AWAKE, .shortest_ns = length_ns};
    site->credit_ns += credit_ns;
    site->seen_ns = MAX(site->seen_ns, sighting->time_ns);
    site->shortest_ns = MIN(site->shortest_ns, length_ns);
    site->longest_ns = MAX(site->longest_ns, length_ns);
}

/* 0 for a site that the wait cannot go to; the higher the better. */
static int rank_site(const struct wait_site *site, const struct stretch *wait, int64_t gap_ns,
                     bool is_last_chance)
{
    int64_t length_ns = wait->amount_ns / wait->count;
    if (!site->stack || site->is_preemption || wait->start_ns - site->seen_ns > SITE_LIFE_NS)
        return 0;
    bool is_alike = wait->state == STATE_BLOCKED && 3 * length_ns >= 2 * site->shortest_ns &&
                    2 * length_ns <= 3 * site->longest_ns;
    if (is_alike && site->credit_ns > -MAX_DEBT_GAPS * gap_ns)
        return BEST_RANK;
    if (site->credit_ns > 0 && length_ns < site->credit_ns + MAX_DEBT_GAPS * gap_ns)
        return 3;
    if (!is_last_chance)
        return 0;
    /* A stack that has only had long waits is no likely place for a short one. */
    return is_alike ? 2 : site->shortest_ns < 2 * gap_ns && length_ns < MAX_CREDIT_GAPS * gap_ns;
}

static struct wait_site *choose_site(struct wall_thread *thread, const struct stretch *wait,
                                     int64_t gap_ns, bool is_last_chance)
{
    struct wait_site *best = NULL;
    int best_rank = 0;
    for (struct wait_site *site = thread->sites; site < thread->sites + ARRAY_SIZE(thread->sites);
         site++) {
        /* One of another range is the last resort, for ranges whose names never recur. */
        bool is_near = site->range == wait->place.range;
        int rank = is_near || is_last_chance ? rank_site(site, wait, gap_ns, is_last_chance) : 0;
        rank += rank && is_near ? BEST_RANK : 0;
        if (rank > best_rank || (best && rank == best_rank && site->credit_ns > best->credit_ns)) {
            best = site;
            best_rank = rank;
        }
    }
    return best;
}

struct error *wall_settle_unseen(struct wall *wall, struct wall_thread *thread, int64_t before_ns)
{
    stretch_list *unseen = &thread->unseen;
    int64_t gap_ns = MAX(wall->round_ns, LOOK_NS);
    size_t kept = 0;
    struct wait_site *previous = NULL;
    int64_t previous_end_ns = 0;
    VEC_FOREACH (wait, unseen) {
        /* A thread that has been woken is still where it slept. */
        bool follows = wait->state == STATE_RUNNABLE && previous &&
                       (wait->start_ns == previous_end_ns || wait->end_ns == previous_end_ns);
        bool is_late = wait->start_ns < before_ns;
        struct wait_site *site = follows ? previous : choose_site(thread, wait, gap_ns, is_late);
        previous = site;
        previous_end_ns = wait->end_ns;
        if (!site && !is_late) {
            unseen->items[kept++] = *wait;
            continue;
        }
        wait->stack = site ? site->stack : wall->ledger->unsampled_stack;
        if (site)
            site->credit_ns = MAX(site->credit_ns - wait->amount_ns, -MAX_CREDIT_GAPS * gap_ns);
        TRY(write_stretch(wall, thread, *wait));
    }
    unseen->count = kept;
    return NULL;
}
