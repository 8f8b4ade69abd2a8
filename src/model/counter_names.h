/* The names under which counters and what formulas need beside them are recorded.
 *
 * A count is the increase over one interval; all counts of an interval have the same start and
 * length. A level has no duration and stands at the interval's end. What cannot be had is absent,
 * never 0. An event of a PMU goes by the name under which it was asked for. */
#pragma once

/* The duration of a count whose input does not say how long it was counted. */
#define UNKNOWN_COUNTING_NS 1

/* Of the target: a process tree, a cgroup or the system. Nanoseconds. */
#define COUNTER_CPU_TIME "task-clock"
#define COUNTER_USER_TIME "user_time"
#define COUNTER_KERNEL_TIME "system_time"
#define COUNTER_RUN_QUEUE_TIME "run-queue-time"
/* Counts. */
#define COUNTER_CONTEXT_SWITCHES "context-switches"
#define COUNTER_MIGRATIONS "cpu-migrations"
#define COUNTER_PAGE_FAULTS "page-faults"
#define COUNTER_MINOR_FAULTS "minor-faults"
#define COUNTER_MAJOR_FAULTS "major-faults"
/* Bytes: to and from block devices; through read() and write() of any kind. */
#define COUNTER_STORAGE_READ "storage-read-bytes"
#define COUNTER_STORAGE_WRITE "storage-write-bytes"
#define COUNTER_IO_READ "io-read-bytes"
#define COUNTER_IO_WRITE "io-write-bytes"
/* A level, in bytes. */
#define COUNTER_MEMORY "memory-bytes"

/* Of the target's cgroup, or of the system. Nanoseconds in which some task, or every task, stalled.
 */
#define COUNTER_CPU_PRESSURE "cpu-pressure-some"
#define COUNTER_MEMORY_PRESSURE "memory-pressure-some"
#define COUNTER_MEMORY_PRESSURE_FULL "memory-pressure-full"
#define COUNTER_IO_PRESSURE "io-pressure-some"
#define COUNTER_IO_PRESSURE_FULL "io-pressure-full"
/* Of the nearest cgroup with a CPU quota. Nanoseconds, then two counts. */
#define COUNTER_THROTTLED_TIME "throttled-time"
#define COUNTER_THROTTLED_PERIODS "throttled-periods"
#define COUNTER_QUOTA_PERIODS "quota-periods"

/* Of the whole machine, whatever the target. Nanoseconds; the first is the sum of the others. */
#define COUNTER_HOST_TIME "host-time"
#define COUNTER_HOST_USER_TIME "host-user-time"
#define COUNTER_HOST_KERNEL_TIME "host-system-time"
#define COUNTER_HOST_STEAL_TIME "host-steal-time"
#define COUNTER_HOST_IOWAIT_TIME "host-iowait-time"
#define COUNTER_HOST_IDLE_TIME "host-idle-time"
/* A level, in bytes: all memory less what is available. */
#define COUNTER_HOST_MEMORY "host-memory-bytes"

/* Labels of readings, each a decimal number but the last. Readings that differ in CPU or socket are
 * parts of a sum; one with a CPU has its socket too. */
#define LABEL_CPU "cpu"
#define LABEL_SOCKET "socket"
/* Events of one group were counted at the same moments. An event may be in several groups: those
 * readings are copies, and a ratio should take all of its events from one group. */
#define LABEL_GROUP "group"
/* On a group that covers only one kind of core of a hybrid CPU: "cpu_core" or "cpu_atom". */
#define LABEL_CORE_KIND "core-kind"

/* The processor as perf spells it: "GenuineIntel-6-8F-8", "AuthenticAMD-25-11-1",
 * "0x00000000410fd493". */
#define FACT_CPUID "cpuid"
#define FACT_CPU_MODEL "cpu_model"
/* "command", "process", "cgroup" or "system". */
#define FACT_COUNTED "counted"

/* Facts that are numbers for formulas. */
#define FACT_CONSTANT_PREFIX "const."
/* In Hz, of one CPU. */
#define FACT_TSC_FREQUENCY FACT_CONSTANT_PREFIX "SYSTEM_TSC_FREQ"
#define FACT_SOCKETS FACT_CONSTANT_PREFIX "SOCKET_COUNT"
#define FACT_CORES_PER_SOCKET FACT_CONSTANT_PREFIX "CORES_PER_SOCKET"
#define FACT_THREADS_PER_CORE FACT_CONSTANT_PREFIX "THREADS_PER_CORE"
#define FACT_CHAS_PER_SOCKET FACT_CONSTANT_PREFIX "CHAS_PER_SOCKET"
/* Those that are online. */
#define FACT_CPUS FACT_CONSTANT_PREFIX "num_cpus"
#define FACT_DIES FACT_CONSTANT_PREFIX "num_dies"
/* The width of an Arm core's pipeline. */
#define FACT_SLOTS FACT_CONSTANT_PREFIX "slots"
#define FACT_MEMORY_BYTES FACT_CONSTANT_PREFIX "MEMORY_BYTES"

/* Followed by a counter's name: why it is absent. */
#define FACT_MISSING_PREFIX "missing."
/* The same for every event of a PMU that has no such fact of its own. */
#define FACT_MISSING "missing"
