#include "os/perf_event.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "os/proc.h"

int perf_event_open_member(struct perf_event_attr *attr, int task, int cpu, int leader,
                           unsigned long flags)
{
    attr->size = sizeof(*attr);
    return (int)syscall(SYS_perf_event_open, attr, task, cpu, leader, flags | PERF_FLAG_FD_CLOEXEC);
}

int perf_event_open(struct perf_event_attr *attr, uint32_t tid, int cpu)
{
    return perf_event_open_member(attr, (int)tid, cpu, -1, 0);
}

bool perf_event_enable(int fd)
{
    return !ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
}

ssize_t perf_event_read(int fd, void *ret, size_t size)
{
    return read(fd, ret, size);
}

/* The kernel looks for the task only after it has checked the permissions, so asking for one that
 * cannot exist tells all. A real event would cost tens of milliseconds, as the first one makes the
 * kernel patch its scheduler. */
static int refusal(bool with_kernel)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_TASK_CLOCK,
                                   .exclude_kernel = !with_kernel,
                                   .exclude_hv = 1};
    int fd = perf_event_open(&attr, INT32_MAX, -1);
    if (fd < 0)
        return errno == ESRCH ? 0 : errno;
    close(fd);
    return 0;
}

struct perf_access perf_probe(void)
{
    bool kernel = !refusal(true);
    return (struct perf_access){kernel ? 0 : refusal(false), kernel};
}

static const struct cause {
    const char *reason, *remedy;
} paranoid = {"kernel.perf_event_paranoid forbids perf_event_open to this user",
              "Run with sudo, or run 'sudo sysctl kernel.perf_event_paranoid=2'"},
  filtered =
      {"a seccomp filter refuses perf_event_open, as in a default container",
       "Start the container with '--cap-add PERFMON' or '--security-opt seccomp=unconfined'"},
  absent = {"this kernel has no perf_event_open", "Use a kernel built with CONFIG_PERF_EVENTS"},
  denied = {"a security policy refuses perf_event_open",
            "Run with sudo, or allow perf events in the SELinux or AppArmor policy"};

static const struct cause *find_cause(int errnum)
{
    CLEANUP(buffer_deinit) struct buffer status = {0};
    error_free(read_whole_file("/proc/self/status", &status));
    bool has_filter = strstr(buffer_string(&status), "\nSeccomp:\t2");
    long level = read_number_file("/proc/sys/kernel/perf_event_paranoid", 0);
    if (level > 2 && (errnum == EACCES || !has_filter))
        return &paranoid;
    return has_filter ? &filtered : errnum == EACCES || errnum == EPERM ? &denied : &absent;
}

const char *perf_refusal_reason(int errnum)
{
    return find_cause(errnum)->reason;
}

const char *perf_refusal_remedy(int errnum)
{
    return find_cause(errnum)->remedy;
}

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define CACHE(name, operation, result)                                                             \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##name | PERF_COUNT_HW_CACHE_OP_##operation << 8 |     \
                            PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct {
    const char *name;
    uint32_t type;
    uint64_t config;
} generic_events[] = {
    {"cycles", HARDWARE(CPU_CYCLES)},
    {"cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES)},
    {"instructions", HARDWARE(INSTRUCTIONS)},
    {"branches", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", HARDWARE(BRANCH_MISSES)},
    {"cache-references", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", HARDWARE(CACHE_MISSES)},
    {"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"L1-dcache-loads", CACHE(L1D, READ, ACCESS)},
    {"L1-dcache-load-misses", CACHE(L1D, READ, MISS)},
    {"L1-icache-load-misses", CACHE(L1I, READ, MISS)},
    {"LLC-loads", CACHE(LL, READ, ACCESS)},
    {"LLC-load-misses", CACHE(LL, READ, MISS)},
    {"dTLB-load-misses", CACHE(DTLB, READ, MISS)},
    {"iTLB-load-misses", CACHE(ITLB, READ, MISS)},
    {"cpu-clock", SOFTWARE(CPU_CLOCK)},
    {"task-clock", SOFTWARE(TASK_CLOCK)},
    {"page-faults", SOFTWARE(PAGE_FAULTS)},
    {"faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", SOFTWARE(CONTEXT_SWITCHES)},
    {"cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"migrations", SOFTWARE(CPU_MIGRATIONS)},
};

static struct error *find_tracepoint(struct perf_event_choice *event)
{
    static const char *const mounts[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    const char *colon = strchr(event->name, ':');
    for (size_t i = 0; i < ARRAY_SIZE(mounts) && !strchr(event->name, '/'); i++) {
        char path[256];
        snprintf(path, sizeof(path), "%s/events/%.*s/%s/id", mounts[i], (int)(colon - event->name),
                 event->name, colon + 1);
        long id = read_number_file(path, -1);
        if (id >= 0) {
            event->type = PERF_TYPE_TRACEPOINT;
            event->config = id;
            event->needs_kernel = true;
            return NULL;
        }
    }
    return error_new("cannot find the tracepoint '%s' in %s/events, which takes root to read",
                     event->name, mounts[0]);
}

struct error *perf_event_parse(const char *text, struct perf_event_choice *ret)
{
    *ret = (struct perf_event_choice){0};
    const char *modifier = strrchr(text, ':');
    ret->user_only = modifier && !strcmp(modifier, ":u");
    ret->needs_kernel = ret->kernel_only = modifier && !strcmp(modifier, ":k");
    size_t length = strlen(text) - (ret->user_only || ret->kernel_only ? 2 : 0);
    snprintf(ret->name, sizeof(ret->name), "%.*s", (int)MIN(length, sizeof(ret->name)), text);

    for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
        if (strcmp(generic_events[i].name, ret->name) != 0)
            continue;
        ret->type = generic_events[i].type;
        ret->config = generic_events[i].config;
        if (ret->type == PERF_TYPE_SOFTWARE) {
            ret->counts_nanoseconds = ret->config <= PERF_COUNT_SW_TASK_CLOCK;
            ret->needs_kernel |= ret->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                 ret->config == PERF_COUNT_SW_CPU_MIGRATIONS;
        }
        return NULL;
    }
    if (ret->name[0] == 'r' && length > 1 && length <= 17 &&
        strspn(ret->name + 1, "0123456789abcdefABCDEF") == length - 1) {
        ret->type = PERF_TYPE_RAW;
        ret->config = strtoull(ret->name + 1, NULL, 16);
        return NULL;
    }
    if (strchr(ret->name, ':'))
        return find_tracepoint(ret);
    return error_usage("unknown event '%s': give one event, such as page-faults, cycles, "
                       "cache-misses, a raw code rNNNN or a tracepoint SYSTEM:NAME",
                       text);
}
