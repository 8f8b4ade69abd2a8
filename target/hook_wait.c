/* Reports what each process has used by its end, which the kernel tells only the one that waits. */
#include <sys/resource.h>

#include "next.h"
#include "records.h"

static int64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_usec * 1000;
}

EXPORT pid_t wait4(pid_t pid, int *ret_status, int options, struct rusage *ret_usage)
{
    int own_status;
    struct rusage own_usage;
    int *status = ret_status ? ret_status : &own_status;
    struct rusage *usage = ret_usage ? ret_usage : &own_usage;
    pid_t child = NEXT(wait4)(pid, status, options, usage);
    uint32_t parent =
        child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status)) ? library_caller() : 0;
    if (!parent)
        return child;
    /* Beside perf the next record is left out, and a child that was killed has not told of it. */
    if (library.hooks_only)
        report_heap_stage(child, HEAP_EXITING);
    report_process(RECORD_REAPED, child,
                   (struct process_record){.parent_pid = parent,
                                           .cpu_ns = timeval_ns(usage->ru_utime) +
                                                     timeval_ns(usage->ru_stime)});
    return child;
}

EXPORT pid_t wait3(int *ret_status, int options, struct rusage *ret_usage)
{
    return wait4(-1, ret_status, options, ret_usage);
}

EXPORT pid_t waitpid(pid_t pid, int *ret_status, int options)
{
    return wait4(pid, ret_status, options, NULL);
}

EXPORT pid_t wait(int *ret_status)
{
    return wait4(-1, ret_status, 0, NULL);
}

/* For a process whose parent waits in a way that we do not see, such as system(). */
EXPORT void _exit(int status)
{
    report_cpu();
    report_heap_stage(library_caller(), HEAP_EXITING);
    NEXT(_exit)(status);
    __builtin_unreachable();
}
