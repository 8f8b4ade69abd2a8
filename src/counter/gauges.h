/* The figures of a target that come from /proc and from cgroups, interval by interval. */
#pragma once

#include "counter/cgroup.h"
#include "counter/reading.h"
#include "counter/tally.h"

/* Set `kind`, `cpus` and, for a cgroup, `cgroup`; zero the rest. */
struct gauges {
    enum target_kind kind;
    const cpu_list *cpus;
    struct cgroup cgroup;
    struct tally tally;
    /* The figures that come from each source. Their totals do not compare, so none changes over. */
    uint64_t of_cgroup, of_host, tallied;
    /* The totals so far: of the whole, then of each CPU if they are wanted apart. */
    VEC(struct figures) totals;
    /* The tally's CPU time at the last reading: all of it, and that of the threads it has seen. */
    int64_t tallied_cpu_ns, seen_cpu_ns;
    /* What was not seen, in intervals that have passed as complete. */
    int64_t overlooked_ns;
    bool has_given_memory;
};

void gauges_deinit(struct gauges *gauges);

/* `pids` are the roots of a tree. */
MUST_USE struct error *gauges_start(struct gauges *gauges, const id_list *pids, uint64_t wanted,
                                    bool by_cpu);

/* The set of figures that could be read at the start. */
static inline uint64_t gauges_known(const struct gauges *gauges)
{
    return gauges->totals.items[0].known;
}

/* Looks at the processes between two readings, so that less is lost of those that end. */
MUST_USE struct error *gauges_look(struct gauges *gauges);

/* Whether the count of switches lacks the last ones of a thread that has ended. */
bool gauges_missed_switches(const struct gauges *gauges);

/* Adds the increases since the last call and the levels, each figure as the series of its number.
 */
MUST_USE struct error *gauges_read(struct gauges *gauges, struct readings *ret);
