/* A sink that passes everything on, and adds the samples of gpu-idle-time at the end of each
 * recording.
 *
 * A device is idle between its first and its last command whenever it executes none. Such a gap
 * ends when some command begins. If that command was launched to wait for an event, the part of the
 * gap after it was queued is charged to its launch. The rest is charged to what the thread that
 * launched it was doing (query/gpu_blame.h), or else to [unsampled]. So the total is that of the
 * gaps, to the nanosecond.
 *
 * A gap is only certain once every command that began before it has ended, which may be at the end
 * of the run. That is why it is found here and not in the recorder. Commands are sorted by device
 * and time to give the gaps, and the gaps are merged with the wall time in order of thread and
 * time.
 */
#pragma once

#include "base/map.h"
#include "model/profile.h"
#include "model/sample.h"
#include "query/gpu_blame.h"

struct gpu_idle {
    struct sample_sink sink, *next;
    struct profile *profile;

    /* Private. */
    bool is_wanted, has_gpu;
    struct sorter commands, gaps;
    struct gpu_blame blame;
    uint32_t known_types, cpu_type, wall_type, idle_type;
    /* The device whose gaps are being charged, and the label sets that were made for it. */
    int64_t device;
    struct map label_sets;
    /* Launches are numbered on from one recording to the next, so that an index names just one. */
    uint64_t first_index, next_index;
};

/* Unless `is_wanted`, the value is declared and has no samples, which saves the sorting. */
void gpu_idle_init(struct gpu_idle *idle, struct profile *profile, bool is_wanted,
                   struct sample_sink *next);
void gpu_idle_deinit(struct gpu_idle *idle);
