#include "source/pacer.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "os/perf_event.h"
#include "track/perf_record.h"

#define IDLE_NS NS_PER_SECOND
/* Near enough to the tick that sample counts compare, and far enough to sweep a millisecond soon.
 * It is shorter, since timed work overruns a little and would fall into step with a longer one. */
#define PERIOD_RATIO 0.9845

enum {
    STACK_BYTES = 32 << 10,
    RING_BYTES = 512 << 10,
    /* What no tick has claimed by this many periods stays unsampled. */
    MAX_OWED_PERIODS = 8,
    /* An event stops once so many of its signals have brought no sample, so none pile up. */
    MAX_OWED_SIGNALS = 64,
};

static int64_t period_ns(const struct pacer *pacer)
{
    return (int64_t)pacer->attr.sample_period;
}

static struct paced_thread *find_thread(struct pacer *pacer, uint32_t tid)
{
    for (size_t i = 0; i < pacer->rings.rings.count; i++) {
        if (pacer->threads[i].tid == tid)
            return &pacer->threads[i];
    }
    return NULL;
}

static int open_signalling(struct perf_event_attr attr, uint32_t tid)
{
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr.sample_regs_user = attr.sample_stack_user = 0;
    attr.disabled = 1;
    AUTO_CLOSE int fd = perf_event_open(&attr, tid, -1);
    if (fd < 0 || fcntl(fd, F_SETSIG, SAMPLE_SIGNAL) ||
        fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, (pid_t)tid}) ||
        fcntl(fd, F_SETFL, O_ASYNC) || ioctl(fd, PERF_EVENT_IOC_REFRESH, MAX_OWED_SIGNALS))
        return -1;
    return steal_fd(&fd);
}

/* A thread that cannot be paced stays with the tick. */
static struct paced_thread *start_pacing(struct pacer *pacer, const struct event *event)
{
    size_t index = pacer->rings.rings.count;
    bool signals = event->stack.scripts.walk_bytes;
    int fd = index == MAX_PACED_THREADS ? -1
             : signals                  ? open_signalling(pacer->attr, event->tid)
                                        : perf_event_open(&pacer->attr, event->tid, -1);
    if (fd < 0 || !perf_rings_add(&pacer->rings, fd, -1))
        return NULL;
    pacer->threads[index] = (struct paced_thread){
        event->pid, event->tid, .since_ns = monotonic_ns(), .signalling_fd = signals ? fd : -1};
    return &pacer->threads[index];
}

static bool is_beyond_perf(const struct event *event)
{
    const struct stack_copy *stacks = event->stack.snapshot.stacks;
    return event->in_kernel || event->stack.could_copy_more || stacks[1].size ||
           stacks[0].size > STACK_BYTES;
}

static struct error *take_paced_sample(struct pacer *pacer, struct paced_thread *thread,
                                       struct event *event)
{
    thread->owed_ns -= event->amount;
    thread->seen_by_perf = true;
    thread->last_seen_ns = event->time_ns;
    copy_name(event->name, thread->name);
    return pacer->next->take(pacer->next, event);
}

static struct error *drop(struct pacer *pacer, struct event event)
{
    event.kind = EVENT_DROPPED;
    return event.stack.scripts.walk_bytes ? pacer->next->take(pacer->next, &event) : NULL;
}

static struct error *take_signalled_sample(struct pacer *pacer, struct event event)
{
    struct paced_thread *thread = find_thread(pacer, event.tid);
    if (!thread || thread->ended || thread->signalling_fd < 0)
        return drop(pacer, event);
    if (++thread->signals % (MAX_OWED_SIGNALS / 2) == 0)
        ioctl(thread->signalling_fd, PERF_EVENT_IOC_REFRESH, MAX_OWED_SIGNALS / 2);
    event.amount = period_ns(pacer);
    return take_paced_sample(pacer, thread, &event);
}

/* The thread skips signals, since its frames are costly to walk. Only the timer's samples weigh
 * what is skipped. */
static struct error *stop_pacing(struct pacer *pacer, struct paced_thread *thread,
                                 struct event event)
{
    thread->ended = true;
    event.amount = MAX(event.amount + thread->owed_ns, 0);
    return pacer->next->take(pacer->next, &event);
}

static struct error *take_timer_sample(struct pacer *pacer, const struct event *event)
{
    struct paced_thread *thread = find_thread(pacer, event->tid);
    if (thread && event->stack.scripts.walk_bytes && thread->signalling_fd < 0)
        thread->ended = true;
    if (!thread && event->in_step && pacer->enabled)
        thread = start_pacing(pacer, event);
    if (!thread || thread->ended)
        return pacer->next->take(pacer->next, event);
    if (thread->signalling_fd >= 0 && !event->in_step)
        return stop_pacing(pacer, thread, *event);
    const struct stack_copy *stacks = event->stack.snapshot.stacks;
    if (!event->stack.could_copy_more && !stacks[1].size)
        thread->stack_end = stacks[0].address + stacks[0].size;
    thread->last_seen_ns = event->time_ns;
    copy_name(thread->name, event->name);
    if (event->time_ns < thread->since_ns)
        return pacer->next->take(pacer->next, event);

    thread->owed_ns += event->amount;
    if (thread->signalling_fd < 0 ? !is_beyond_perf(event) : !event->in_kernel) {
        if (thread->owed_ns > MAX_OWED_PERIODS * period_ns(pacer)) {
            thread->ended = !thread->seen_by_perf;
            thread->seen_by_perf = false;
            thread->owed_ns = 0;
        }
        return drop(pacer, *event);
    }
    struct event kept = *event;
    kept.amount = MAX(MIN(thread->owed_ns, event->amount + 2 * period_ns(pacer)), 0);
    thread->owed_ns -= kept.amount;
    return pacer->next->take(pacer->next, &kept);
}

static struct error *take(struct event_sink *sink, const struct event *event)
{
    struct pacer *pacer = (struct pacer *)sink;
    if (event->kind == EVENT_SAMPLE)
        return event->is_paced ? take_signalled_sample(pacer, *event)
                               : take_timer_sample(pacer, event);
    bool ends = event->kind == EVENT_USED || event->kind == EVENT_EXEC ||
                event->kind == EVENT_OBSTACLE || event->kind == EVENT_REAPED;
    for (size_t i = 0; ends && i < pacer->rings.rings.count; i++)
        pacer->threads[i].ended |= pacer->threads[i].pid == event->pid;
    return pacer->next->take(pacer->next, event);
}

void pacer_init(struct pacer *pacer, bool enabled, int64_t interval_ns)
{
    *pacer = (struct pacer){.sink.take = take, .enabled = enabled, .rings.data_bytes = RING_BYTES};
    pacer->attr = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = (uint64_t)((double)interval_ns * PERIOD_RATIO),
        .sample_type =
            PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = PERF_REGISTER_MASK,
        .sample_stack_user = STACK_BYTES,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .remove_on_exec = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

void pacer_deinit(struct pacer *pacer)
{
    perf_rings_deinit(&pacer->rings);
}

struct error *pacer_collect(struct pacer *pacer, int64_t until_ns, pending_records *ret)
{
    return perf_rings_collect(&pacer->rings, &pacer->attr, until_ns, ret);
}

struct error *pacer_deliver(struct pacer *pacer, const struct pending_record *record)
{
    struct paced_thread *thread = &pacer->threads[record->ring];
    struct event event;
    if (thread->ended || thread->signalling_fd >= 0 ||
        !perf_record_decode(&pacer->attr, record->bytes, record->size, &event) ||
        event.kind != EVENT_SAMPLE || event.pid != thread->pid)
        return NULL;
    const struct stack_copy *stack = event.stack.snapshot.stacks;
    if (thread->stack_end - stack->address > stack->size)
        return NULL;
    event.stack.scripts.moment = SCRIPTS_AT_RECORD;
    event.stack.scripts.tid = event.tid;
    return take_paced_sample(pacer, thread, &event);
}

void pacer_release(struct pacer *pacer, int64_t until_ns)
{
    perf_rings_release(&pacer->rings);
    for (size_t i = pacer->rings.rings.count; i-- > 0;) {
        if (pacer->threads[i].ended || until_ns - pacer->threads[i].last_seen_ns > IDLE_NS) {
            perf_rings_remove(&pacer->rings, i);
            pacer->threads[i] = pacer->threads[pacer->rings.rings.count];
        }
    }
}
