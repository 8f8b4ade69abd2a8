/* Finds out which of this machine's code is the code that a perf.data was recorded from. */
#pragma once

#include <limits.h>

#include "import/perf_data_header.h"
#include "model/run_info.h"
#include "symbol/kernel_symbols.h"
#include "unwind/module_cache.h"

/* Where the recorded kernel lay. A zeroed one is unknown. */
struct kernel_origin {
    /* A symbol, and the address that it had. */
    char anchor[32];
    uint64_t address;
    struct build_id build_id;
};

/* Takes any mapping in the kernel. */
void perf_origin_note_kernel(struct kernel_origin *kernel, const struct mapped_file *file);

/* Fills `ret`, which is empty, with the names at their recorded addresses; or else warns. */
MUST_USE struct error *perf_origin_load_kernel(const struct perf_header_info *header,
                                               const struct kernel_origin *kernel,
                                               struct run_info *run, struct kernel_symbols *ret);

/* Adds what the header knows of a process's file. `file` may then point to `copy_path`. */
void perf_origin_identify(const struct perf_header_info *header, struct mapped_file *file,
                          char copy_path[PATH_MAX]);
