/* Counts each thread's looks at the clock: one that times its work may be in step with the tick. */
#include "next.h"
#include "sampler.h"

/* An allocator may call these while it starts up, when dlsym() could call it back. */
EXPORT int clock_gettime(clockid_t clock, struct timespec *ret)
{
    clock_reads++;
    if (!next.clock_gettime)
        return (int)with_errno(raw_syscall(SYS_clock_gettime, clock, ret));
    return next.clock_gettime(clock, ret);
}

EXPORT int gettimeofday(struct timeval *restrict ret, void *restrict zone)
{
    clock_reads++;
    if (!next.gettimeofday)
        return (int)with_errno(raw_syscall(SYS_gettimeofday, ret, zone));
    return next.gettimeofday(ret, zone);
}
