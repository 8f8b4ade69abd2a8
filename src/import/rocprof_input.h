/* rocprof's input file: which counters to take, in how many runs, and of which launches.
 *
 *     pmc: Wavefronts VALUInsts    # each such line is a pass
 *     range: 3:9                   # also `3:`, and `3` for that launch alone
 *     kernel: gemm reduce
 *     gpu: 0 1
 */
#pragma once

#include "base/arena.h"
#include "model/run_info.h"

enum {
    MAX_ROCPROF_PASSES = 256,
    /* Of the counters of a pass, and of the kernels and the devices that are named. */
    MAX_ROCPROF_NAMES = 1024,
};

typedef VEC(const char *) name_list;

/* A zeroed one has no pass, and selects every launch. */
struct rocprof_input {
    /* None is empty, or names a counter twice. */
    VEC(name_list) passes;
    /* The launches with an index from `first` up to, and without, `end`; 0 is no end. */
    uint64_t first, end;
    /* Parts of names, and numbers of devices. An empty list selects all. */
    name_list kernels;
    VEC(uint32_t) gpus;
    /* Its warnings say which lines were left out. */
    struct run_info notes;

    /* Private. */
    struct arena names;
};

void rocprof_input_deinit(struct rocprof_input *input);

/* Adds the file's passes and filters. Errors name the file and the line. */
MUST_USE struct error *rocprof_input_read(struct rocprof_input *input, const char *path);

/* Adds a pass of the names in `list`, which commas or white space separate. */
MUST_USE struct error *rocprof_input_parse_list(struct rocprof_input *input, const char *list);

bool rocprof_input_selects(const struct rocprof_input *input, uint64_t index, const char *kernel,
                           uint32_t gpu);
