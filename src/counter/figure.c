#include "counter/figure.h"

#include "model/counter_names.h"
#include "model/sample.h"

#define KIND(figure, unit, ...) [FIGURE_##figure] = {COUNTER_##figure, UNIT_##unit, __VA_ARGS__}

static const char no_proc[] = "/proc does not show it here";
static const char no_pressure[] = "this kernel keeps no pressure figures; boot it with psi=1";
static const char no_cgroup[] = "no cgroup of the target is mounted here";
static const char no_io[] = "it is kept for each process, and shown to its owner and root";

const struct figure_kind figure_kinds[FIGURE_COUNT] = {
    KIND(CPU_TIME, NANOSECONDS, no_proc),
    KIND(USER_TIME, NANOSECONDS, no_proc),
    KIND(KERNEL_TIME, NANOSECONDS, no_proc),
    KIND(RUN_QUEUE_TIME, NANOSECONDS, "this kernel keeps no scheduler statistics"),
    KIND(CONTEXT_SWITCHES, COUNT, no_proc),
    KIND(MIGRATIONS, COUNT, "it takes a perf event in the kernel; run with sudo"),
    KIND(PAGE_FAULTS, COUNT, no_proc),
    KIND(MINOR_FAULTS, COUNT, no_proc),
    KIND(MAJOR_FAULTS, COUNT, no_proc),
    KIND(STORAGE_READ, BYTES, no_io),
    KIND(STORAGE_WRITE, BYTES, no_io),
    KIND(IO_READ, BYTES, no_io),
    KIND(IO_WRITE, BYTES, no_io),
    KIND(MEMORY, BYTES, no_proc, true),
    KIND(CPU_PRESSURE, NANOSECONDS, no_pressure),
    KIND(MEMORY_PRESSURE, NANOSECONDS, no_pressure),
    KIND(MEMORY_PRESSURE_FULL, NANOSECONDS, no_pressure),
    KIND(IO_PRESSURE, NANOSECONDS, no_pressure),
    KIND(IO_PRESSURE_FULL, NANOSECONDS, no_pressure),
    KIND(THROTTLED_TIME, NANOSECONDS, no_cgroup),
    KIND(THROTTLED_PERIODS, COUNT, no_cgroup),
    KIND(QUOTA_PERIODS, COUNT, no_cgroup),
    KIND(HOST_TIME, NANOSECONDS, no_proc),
    KIND(HOST_USER_TIME, NANOSECONDS, no_proc),
    KIND(HOST_KERNEL_TIME, NANOSECONDS, no_proc),
    KIND(HOST_STEAL_TIME, NANOSECONDS, no_proc),
    KIND(HOST_IOWAIT_TIME, NANOSECONDS, no_proc),
    KIND(HOST_IDLE_TIME, NANOSECONDS, no_proc),
    KIND(HOST_MEMORY, BYTES, no_proc, true),
};
