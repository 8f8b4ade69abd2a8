/* Tells what a thread was doing in the gaps of one device.
 *
 * Wall time alone would mislead. A stretch of running has the stack of the next CPU sample, which
 * may have been taken while the device was busy: a thread that computes for 1 ms and then spins for
 * 9 ms on the result would get 90% of the blame for spinning. Only the CPU samples that fall into
 * gaps are a fair draw of what runs in gaps, so running time goes to the latest of those.
 *
 * Without switch records, and where short stretches were merged, wall time does not say when a
 * thread was running either. There, each CPU sample in a gap is a credit of the time that it stands
 * for. While there is credit the thread counts as running, and else as in one of its waits of that
 * time.
 */
#pragma once

#include "base/map.h"
#include "model/sample.h"
#include "query/sorter.h"

/* Whom a stretch of time is charged to: ids of the profile. */
struct culprit {
    int64_t thread, stack, labels;
};

/* A sample. Threads are known by tid, since one that changes its name gets another id. */
struct blame_row {
    int64_t tid, start_ns, end_ns, amount_ns, is_running;
    struct culprit culprit;
};

enum {
    /* Further stretches that overlap are passed over. */
    MAX_OPEN_STRETCHES = 32
};

struct gpu_blame {
    /* Whether the states come from switch records. */
    bool has_exact_states;

    /* Private. The samples of wall time and of CPU time, and the first of each that is to come. */
    struct sorter stretches, ticks;
    const struct blame_row *next_stretch, *next_tick;
    /* From a tid to its place in `births_ns`. */
    struct map birth_ids;
    VEC(int64_t) births_ns;
    struct thread_blame {
        int64_t tid;
        /* The stretches that hold the present moment. */
        struct open_stretch {
            struct blame_row row;
            /* Its fair share of the time charged so far, less what it has got. */
            double owed_ns;
        } open[MAX_OPEN_STRETCHES];
        size_t open_count;
        /* The latest CPU sample in a gap, and how much more running time it can stand for. */
        struct blame_row tick;
        int64_t reach_ns, credit_ns;
    } thread;
};

void gpu_blame_init(struct gpu_blame *blame);
/* Leaves it ready for other samples. */
void gpu_blame_deinit(struct gpu_blame *blame);

/* A sample of wall time, and one of CPU time. */
MUST_USE struct error *gpu_blame_add_stretch(struct gpu_blame *blame, uint32_t tid,
                                             const struct sample *sample, double amount_ns,
                                             bool is_running);
MUST_USE struct error *gpu_blame_add_tick(struct gpu_blame *blame, uint32_t tid,
                                          const struct sample *sample, double amount_ns);

/* Where the thread's wall time begins; INT64_MIN if it has none. */
int64_t gpu_blame_birth_ns(const struct gpu_blame *blame, uint32_t tid);

/* Call it before each device's gaps. */
MUST_USE struct error *gpu_blame_rewind(struct gpu_blame *blame);

/* Who is to blame from `at_ns` on, in a gap that ends at `end_ns`, and until when. `*ret` is NULL
 * if nothing is known, and valid until the next call. Ask in order of tid and time. */
MUST_USE struct error *gpu_blame_find(struct gpu_blame *blame, int64_t tid, int64_t at_ns,
                                      int64_t end_ns, const struct culprit **ret,
                                      int64_t *ret_until_ns);
