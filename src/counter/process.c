#include "counter/process.h"

#include <fcntl.h>
#include <signal.h>

#include "base/macros.h"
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

struct process_use process_use_init(uint32_t pid)
{
    return (struct process_use){pid, .own_cpu_ns = -1, .io_fd = -1};
}

void process_use_deinit(struct process_use *process)
{
    close_cleanup(&process->io_fd);
    vec_deinit(&process->threads);
}

static bool read_stat(uint32_t pid, int64_t ret[STAT_FIELDS], char *ret_state)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    /* The name may hold anything, but nothing after it holds a bracket. */
    char *at = sysfile_read(&text, "/proc/%u/stat", pid) ? strrchr(text.data, ')') : NULL;
    if (!at || strlen(at) < strlen(") S"))
        return false;
    *ret_state = at[2];
    at += strlen(") S");
    for (int field = STAT_PARENT; field < STAT_FIELDS; field++)
        ret[field] = (int64_t)strtoull(at, &at, 10);
    return true;
}

static void read_io(struct process_use *process, bool keep_open, struct figures *figures)
{
    char text[512];
    if (process->io_fd < 0) {
        snprintf(text, sizeof(text), "/proc/%u/io", process->pid);
        process->io_fd = open(text, O_RDONLY | O_CLOEXEC);
    }
    ssize_t size = pread(process->io_fd, text, sizeof(text) - 1, 0);
    text[MAX(size, 0)] = '\0';
    if (!keep_open)
        close_cleanup(&process->io_fd);
    figures_offer(figures, FIGURE_IO_READ, sysfile_field(text, "rchar"));
    figures_offer(figures, FIGURE_IO_WRITE, sysfile_field(text, "wchar"));
    figures_offer(figures, FIGURE_STORAGE_READ, sysfile_field(text, "read_bytes"));
    figures_offer(figures, FIGURE_STORAGE_WRITE, sysfile_field(text, "write_bytes"));
}

enum process_change process_use_update(struct process_use *process, bool keep_io_open)
{
    /* The clock costs a tenth of the files, and most processes sleep. */
    int64_t cpu_ns = process_cpu_ns(process->pid), stat[STAT_FIELDS];
    if (cpu_ns >= 0 && cpu_ns == process->own_cpu_ns)
        return PROCESS_IDLE;
    char state;
    if (!read_stat(process->pid, stat, &state) ||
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
    read_io(process, keep_io_open, &now);
    /* What can no longer be read stands where it was. */
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (process->totals.known & FIGURE_BIT(figure))
            figures_offer(&now, figure, process->totals.values[figure]);
    }
    process->totals = now;
    return PROCESS_HAS_RUN;
}

/* `thread` has its earlier figures. Returns whether it has run since, or nothing tells. */
static bool update_thread(uint32_t pid, bool with_switches, struct thread_use *thread,
                          struct buffer *text)
{
    if (sysfile_read(text, "/proc/%u/task/%u/schedstat", pid, thread->tid)) {
        char *at = text->data;
        int64_t cpu_ns = strtoll(at, &at, 10), waited_ns = strtoll(at, &at, 10);
        if (cpu_ns && cpu_ns == thread->cpu_ns && waited_ns == thread->waited_ns)
            return false;
        thread->cpu_ns = cpu_ns;
        thread->waited_ns = waited_ns;
    }
    if (with_switches && sysfile_read(text, "/proc/%u/task/%u/status", pid, thread->tid))
        thread->switches = sysfile_field(text->data, "voluntary_ctxt_switches") +
                           sysfile_field(text->data, "nonvoluntary_ctxt_switches");
    return true;
}

/* Threads are listed in order of their birth, so the search goes on from the last find. */
static struct thread_use earlier_use(const struct process_use *process, uint32_t tid, size_t *next)
{
    for (size_t i = *next; i < process->threads.count; i++) {
        if (process->threads.items[i].tid == tid) {
            *next = i + 1;
            return process->threads.items[i];
        }
    }
    return (struct thread_use){tid};
}

struct error *process_use_update_threads(struct process_use *process, struct thread_use *sum,
                                         id_list *ret_children)
{
    CLEANUP(vec_deinit) id_list tids = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    CLEANUP(vec_deinit) __typeof__(process->threads) threads = {0};
    if (process->has_threads)
        TRY(proc_list_threads(process->pid, &tids));
    else
        TRY_ALLOC(vec_push(&tids, process->pid));
    size_t next = 0;
    VEC_FOREACH (tid, &tids) {
        struct thread_use before = earlier_use(process, *tid, &next), now = before;
        bool has_run = update_thread(process->pid, sum->switches >= 0, &now, &text);
        TRY_ALLOC(vec_push(&threads, now));
        sum->cpu_ns += MAX(now.cpu_ns - before.cpu_ns, 0);
        sum->waited_ns += MAX(now.waited_ns - before.waited_ns, 0);
        sum->switches += MAX(now.switches - before.switches, 0);
        if (!has_run || !ret_children ||
            !sysfile_read(&text, "/proc/%u/task/%u/children", process->pid, *tid))
            continue;
        char *at = text.data;
        for (uint32_t child; (child = strtoul(at, &at, 10));)
            TRY_ALLOC(vec_push(ret_children, child));
    }
    __typeof__(threads) old = process->threads;
    process->threads = threads;
    threads = old;
    return NULL;
}
