#include "counter/tally.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/macros.h"
#include "counter/host.h"

enum membership {
    MEMBER_ALIVE,
    /* It has ended, and its last figures are in the sum. */
    MEMBER_SETTLED,
    MEMBER_GONE,
    /* It lives on in another cgroup, or is a helper of ours. */
    MEMBER_OUTSIDE,
};

struct member {
    struct process_use use;
    enum membership membership;
    /* It has gone, and its totals come back in those of a member. */
    bool has_heir;
    /* Those of the command before its exec. */
    int64_t early_switches;
};

void tally_deinit(struct tally *tally)
{
    VEC_FOREACH (member, &tally->members)
        process_use_deinit(&member->use);
    vec_deinit(&tally->members);
    map_deinit(&tally->indices);
    vec_deinit(&tally->strangers);
}

static struct member *find(const struct tally *tally, uint32_t pid)
{
    uint32_t index = map_get(&tally->indices, pid);
    return index != MAP_ABSENT && tally->members.items ? &tally->members.items[index] : NULL;
}

static struct error *enrol(struct tally *tally, const id_list *pids)
{
    VEC_FOREACH (pid, pids) {
        if (find(tally, *pid) || id_list_has(&tally->strangers, *pid))
            continue;
        TRY_ALLOC(vec_push(&tally->members, (struct member){process_use_init(*pid)}) &&
                  map_put(&tally->indices, *pid, tally->members.count - 1));
    }
    return NULL;
}

static void add_figures(struct figures *sum, const struct figures *figures, int sign)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        sum->values[figure] += sign * figures->values[figure];
}

static struct error *update(struct tally *tally, struct member *member, id_list *ret_children)
{
    struct process_use *use = &member->use;
    struct figures before = use->totals;
    bool is_new = use->own_cpu_ns < 0;
    enum process_change change = process_use_update(use);
    if (change == PROCESS_GONE)
        member->membership = MEMBER_GONE;
    else if (is_new && use->is_silent && use->parent == (uint32_t)getpid())
        member->membership = MEMBER_OUTSIDE;
    if (change == PROCESS_IDLE || member->membership != MEMBER_ALIVE)
        return NULL;
    /* What is hidden of any process at the start would be too low in the sum. */
    if (!tally->start)
        tally->hidden |= ~use->totals.known;
    bool has_history = is_new && (!tally->start || use->start < tally->start);
    add_figures(&tally->sum, &use->totals, 1);
    add_figures(&tally->sum, has_history ? &use->totals : &before, -1);
    struct thread_use history = {.switches = MIN(tally->threads.switches, 0)};
    TRY(process_use_update_threads(use, has_history ? &history : &tally->threads, ret_children));
    if (has_history)
        member->early_switches = history.switches;
    return NULL;
}

/* Parents come before their children, so theirs is known by then. */
static bool has_heir(const struct tally *tally, const struct member *member)
{
    const struct member *parent = find(tally, member->use.parent);
    if (!parent || parent->use.ignores_children)
        return false;
    return parent->membership == MEMBER_GONE ? parent->has_heir
                                             : parent->membership != MEMBER_OUTSIDE;
}

static struct error *drop_the_departed(struct tally *tally)
{
    VEC_FOREACH (member, &tally->members) {
        member->has_heir = member->membership == MEMBER_GONE && has_heir(tally, member);
        if (member->has_heir)
            add_figures(&tally->sum, &member->use.totals, -1);
    }
    size_t kept = 0;
    bool complete = true;
    tally->any_alive = false;
    tally->sum.values[FIGURE_MEMORY] = 0;
    VEC_FOREACH (member, &tally->members) {
        uint32_t pid = member->use.pid;
        tally->has_lost_thread |= member->use.has_lost_thread ||
                                  (member->membership == MEMBER_GONE && !member->use.is_zombie);
        if (member->membership == MEMBER_ALIVE) {
            tally->any_alive |= !member->use.is_zombie;
            tally->sum.values[FIGURE_MEMORY] += member->use.totals.values[FIGURE_MEMORY];
            map_replace(&tally->indices, pid, kept);
            tally->members.items[kept++] = *member;
            continue;
        }
        if (member->membership == MEMBER_OUTSIDE && tally->kind == TARGET_COMMAND)
            complete &= vec_push(&tally->strangers, pid);
        map_remove(&tally->indices, pid);
        process_use_deinit(&member->use);
    }
    tally->members.count = kept;
    tally->last_memory = tally->sum.values[FIGURE_MEMORY] ?: tally->last_memory;
    tally->peak_memory = MAX(tally->peak_memory, tally->last_memory);
    return complete ? NULL : &error_no_memory;
}

/* Orphans of a command come to our main thread. */
static struct error *list_own_children(id_list *ret)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    sysfile_read(&text, "/proc/self/task/%d/children", getpid());
    return sysfile_parse_ids(buffer_string(&text), ret);
}

static struct error *enrol_tree(struct tally *tally, const id_list *roots)
{
    if (!tally->start) {
        TRY(enrol(tally, roots));
        TRY_ALLOC(vec_push(&tally->strangers, getpid()));
    }
    if (tally->kind != TARGET_COMMAND)
        return NULL;
    CLEANUP(vec_deinit) id_list children = {0};
    TRY(list_own_children(&children));
    if (tally->start)
        return enrol(tally, &children);
    VEC_FOREACH (child, &children)
        TRY_ALLOC(find(tally, *child) || vec_push(&tally->strangers, *child));
    return NULL;
}

static struct error *enrol_exactly(struct tally *tally, const id_list *pids)
{
    TRY(enrol(tally, pids));
    VEC_FOREACH (member, &tally->members)
        member->membership = MEMBER_OUTSIDE;
    VEC_FOREACH (pid, pids) {
        struct member *member = find(tally, *pid);
        if (member)
            member->membership = MEMBER_ALIVE;
    }
    /* A cgroup does not list its zombies. */
    VEC_FOREACH (member, &tally->members) {
        struct proc_status status;
        if (member->membership == MEMBER_OUTSIDE &&
            (!proc_read_status(member->use.pid, &status) || status.zombie))
            member->membership = MEMBER_GONE;
    }
    return NULL;
}

struct error *tally_look(struct tally *tally, const id_list *pids, bool with_switches)
{
    int64_t now = clock_ns(CLOCK_BOOTTIME) / proc_tick_ns();
    bool is_tree = target_is_tasks(tally->kind);
    if (!with_switches)
        tally->threads.switches = -1;
    TRY(is_tree ? enrol_tree(tally, pids) : enrol_exactly(tally, pids));
    CLEANUP(vec_deinit) id_list children = {0};
    /* A parent is read before its children, so one that ends in between is never counted twice. */
    for (size_t i = 0; i < tally->members.count; i++) {
        if (tally->members.items[i].membership != MEMBER_ALIVE)
            continue;
        children.count = 0;
        TRY(update(tally, &tally->members.items[i], is_tree ? &children : NULL));
        TRY(enrol(tally, &children));
    }
    tally->start = tally->start ? tally->start : MAX(now, 1);
    return drop_the_departed(tally);
}

static int64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_US;
}

struct error *tally_settle(struct tally *tally, uint32_t pid)
{
    TRY(enrol(tally, &(id_list){&pid, 1}));
    struct member *member = find(tally, pid);
    if (!member || member->membership != MEMBER_ALIVE)
        return NULL;
    TRY(update(tally, member, NULL));
    member->membership = MEMBER_SETTLED;
    /* The system call, unlike its wrapper, gives the usage without taking the child. */
    struct rusage usage;
    if (syscall(SYS_waitid, P_PID, pid, &(siginfo_t){0}, WEXITED | WNOWAIT | WNOHANG, &usage))
        return NULL;
    struct figures exact = member->use.totals;
    exact.values[FIGURE_USER_TIME] = timeval_ns(usage.ru_utime);
    exact.values[FIGURE_KERNEL_TIME] = timeval_ns(usage.ru_stime);
    exact.values[FIGURE_CPU_TIME] = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    add_figures(&tally->sum, &exact, 1);
    add_figures(&tally->sum, &member->use.totals, -1);
    tally->final_switches += usage.ru_nvcsw + usage.ru_nivcsw - member->early_switches;
    tally->peak_memory = MAX(tally->peak_memory, usage.ru_maxrss * 1024);
    return NULL;
}

void tally_offer(const struct tally *tally, struct figures *figures)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (PROCESS_FIGURES & ~tally->hidden & FIGURE_BIT(figure))
            figures_offer(figures, figure, MAX(tally->sum.values[figure], 0));
    }
    if (tally->threads.switches >= 0)
        figures_offer(figures, FIGURE_CONTEXT_SWITCHES,
                      MAX(tally->threads.switches, tally->final_switches));
    figures_offer(figures, FIGURE_RUN_QUEUE_TIME, tally->threads.waited_ns);
}
