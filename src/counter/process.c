#include "counter/process.h"

#include <signal.h>

#include "base/macros.h"
#include "base/map.h"
#include "counter/host.h"

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_MINOR = 10,
    STAT_CHILD_MINOR,
    STAT_MAJOR,
    STAT_CHILD_MAJOR,
    STAT_USER,
    STAT_KERNEL,
    STAT_CHILD_USER,
    STAT_CHILD_KERNEL,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_RESIDENT = 24,
    STAT_IGNORED_SIGNALS = 33,
    STAT_EXIT_SIGNAL = 38,
    STAT_FIELDS,
};

struct known_thread {
    uint32_t tid;
    struct thread_use use;
    int schedstat_fd, status_fd, children_fd;
};

struct process_use process_use_init(uint32_t pid)
{
    return (struct process_use){pid, .own_cpu_ns = -1, .stat_fd = -1, .io_fd = -1};
}

static void close_thread(struct known_thread *thread)
{
    close_cleanup(&thread->schedstat_fd);
    close_cleanup(&thread->status_fd);
    close_cleanup(&thread->children_fd);
}

void process_use_deinit(struct process_use *process)
{
    close_cleanup(&process->stat_fd);
    close_cleanup(&process->io_fd);
    VEC_FOREACH (thread, &process->threads)
        close_thread(thread);
    vec_deinit(&process->threads);
}

static bool read_stat(struct process_use *process, int64_t ret[STAT_FIELDS], char *ret_state)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    /* The name may hold anything, but nothing after it holds a bracket. */
    char *at = sysfile_reread(&process->stat_fd, &text, "/proc/%u/stat", process->pid)
                   ? strrchr(text.data, ')')
                   : NULL;
    if (!at || strlen(at) < strlen(") S"))
        return false;
    *ret_state = at[2];
    at += strlen(") S");
    for (int field = STAT_PARENT; field < STAT_FIELDS; field++)
        ret[field] = (int64_t)strtoull(at, &at, 10);
    return true;
}

static void read_io(struct process_use *process, struct figures *figures)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (!sysfile_reread(&process->io_fd, &text, "/proc/%u/io", process->pid))
        return;
    figures_offer(figures, FIGURE_IO_READ, sysfile_field(text.data, "rchar"));
    figures_offer(figures, FIGURE_IO_WRITE, sysfile_field(text.data, "wchar"));
    figures_offer(figures, FIGURE_STORAGE_READ, sysfile_field(text.data, "read_bytes"));
    figures_offer(figures, FIGURE_STORAGE_WRITE, sysfile_field(text.data, "write_bytes"));
}

enum process_change process_use_update(struct process_use *process)
{
    /* The clock costs a tenth of the files, and most processes sleep. */
    int64_t cpu_ns = process_cpu_ns(process->pid), stat[STAT_FIELDS];
    if (cpu_ns >= 0 && cpu_ns == process->own_cpu_ns)
        return PROCESS_IDLE;
    char state;
    if (!read_stat(process, stat, &state) ||
        (process->own_cpu_ns >= 0 && stat[STAT_START] != process->start))
        return PROCESS_GONE;
    int64_t tick_ns = proc_tick_ns();
    process->own_cpu_ns = cpu_ns >= 0 ? cpu_ns : (stat[STAT_USER] + stat[STAT_KERNEL]) * tick_ns;
    process->parent = stat[STAT_PARENT];
    process->start = stat[STAT_START];
    process->has_threads = stat[STAT_THREADS] > 1;
    process->is_zombie = state == 'Z' && !process->has_threads;
    process->ignores_children = stat[STAT_IGNORED_SIGNALS] >> (SIGCHLD - 1) & 1;
    process->is_silent = !stat[STAT_EXIT_SIGNAL];

    struct figures now = {ALL_FIGURES};
    int64_t minor = stat[STAT_MINOR] + stat[STAT_CHILD_MINOR];
    int64_t major = stat[STAT_MAJOR] + stat[STAT_CHILD_MAJOR];
    figures_offer(&now, FIGURE_CPU_TIME,
                  process->own_cpu_ns +
                      (stat[STAT_CHILD_USER] + stat[STAT_CHILD_KERNEL]) * tick_ns);
    figures_offer(&now, FIGURE_USER_TIME, (stat[STAT_USER] + stat[STAT_CHILD_USER]) * tick_ns);
    figures_offer(&now, FIGURE_KERNEL_TIME,
                  (stat[STAT_KERNEL] + stat[STAT_CHILD_KERNEL]) * tick_ns);
    figures_offer(&now, FIGURE_PAGE_FAULTS, minor + major);
    figures_offer(&now, FIGURE_MINOR_FAULTS, minor);
    figures_offer(&now, FIGURE_MAJOR_FAULTS, major);
    figures_offer(&now, FIGURE_MEMORY, stat[STAT_RESIDENT] * sysconf(_SC_PAGESIZE));
    read_io(process, &now);
    /* What can no longer be read stands where it was. */
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (process->totals.known & FIGURE_BIT(figure))
            figures_offer(&now, figure, process->totals.values[figure]);
    }
    process->totals = now;
    return PROCESS_HAS_RUN;
}

/* Returns whether it has run since the last time, or nothing tells. */
static bool update_thread(uint32_t pid, bool with_switches, struct known_thread *thread,
                          struct buffer *text)
{
    struct thread_use *use = &thread->use;
    if (sysfile_reread(&thread->schedstat_fd, text, "/proc/%u/task/%u/schedstat", pid,
                       thread->tid)) {
        char *at = text->data;
        int64_t cpu_ns = strtoll(at, &at, 10), waited_ns = strtoll(at, &at, 10);
        if (cpu_ns && cpu_ns == use->cpu_ns && waited_ns == use->waited_ns)
            return false;
        use->cpu_ns = cpu_ns;
        use->waited_ns = waited_ns;
    }
    if (with_switches &&
        sysfile_reread(&thread->status_fd, text, "/proc/%u/task/%u/status", pid, thread->tid))
        use->switches = sysfile_field(text->data, "voluntary_ctxt_switches") +
                        sysfile_field(text->data, "nonvoluntary_ctxt_switches");
    return true;
}

static struct error *list_threads(struct process_use *process)
{
    CLEANUP(vec_deinit) id_list tids = {0};
    CLEANUP(map_deinit) struct map unknown = {0};
    if (process->has_threads)
        TRY(proc_list_threads(process->pid, &tids));
    else
        TRY_ALLOC(vec_push(&tids, process->pid));
    VEC_FOREACH (tid, &tids)
        TRY_ALLOC(map_put(&unknown, *tid, 0));
    size_t kept = 0;
    VEC_FOREACH (thread, &process->threads) {
        /* A listing can pass over a thread while others end, and it would then come back as new. */
        if (map_get(&unknown, thread->tid) != MAP_ABSENT || process_exists(thread->tid))
            process->threads.items[kept++] = *thread;
        else
            close_thread(thread);
    }
    process->has_lost_thread |= kept < process->threads.count;
    process->threads.count = kept;
    VEC_FOREACH (thread, &process->threads)
        map_remove(&unknown, thread->tid);
    VEC_FOREACH (tid, &tids) {
        if (map_get(&unknown, *tid) != MAP_ABSENT)
            TRY_ALLOC(vec_push(&process->threads, (struct known_thread){*tid, {0}, -1, -1, -1}));
    }
    return NULL;
}

struct error *process_use_update_threads(struct process_use *process, struct thread_use *sum,
                                         id_list *ret_children)
{
    TRY(list_threads(process));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    VEC_FOREACH (thread, &process->threads) {
        struct thread_use before = thread->use;
        if (!update_thread(process->pid, sum->switches >= 0, thread, &text))
            continue;
        sum->cpu_ns += MAX(thread->use.cpu_ns - before.cpu_ns, 0);
        sum->waited_ns += MAX(thread->use.waited_ns - before.waited_ns, 0);
        sum->switches += MAX(thread->use.switches - before.switches, 0);
        if (ret_children && sysfile_reread(&thread->children_fd, &text, "/proc/%u/task/%u/children",
                                           process->pid, thread->tid))
            TRY(sysfile_parse_ids(text.data, ret_children));
    }
    return NULL;
}
