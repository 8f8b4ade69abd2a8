/* Finds out which of this machine's code is the code that a perf.data was recorded from. */
#pragma once

#include <limits.h>

#include "import/perf_data_header.h"
#include "model/run_info.h"
#include "symbol/kernel_symbols.h"
#include "symbol/namer.h"
#include "unwind/module_cache.h"

/* The recorded kernel. A zeroed one is unknown. */
struct kernel_origin {
    /* A symbol, and the address that it had. */
    char anchor[32];
    uint64_t address;
    struct build_id build_id;

    bool tried_cache, tried_running;
    /* The text of a list that has been replaced; its names may still be referred to. */
    struct buffer retired;
};

void kernel_origin_deinit(struct kernel_origin *kernel);

/* Takes any mapping in the kernel. */
void perf_origin_note_kernel(struct kernel_origin *kernel, const struct mapped_file *file);

/* Gives `symbols` what can be had for the stack's kernel frames, at their recorded addresses. Warns
 * if that is nothing. `symbols` is empty at first, and the same in every call. */
MUST_USE struct error *perf_origin_name_kernel(struct kernel_origin *kernel,
                                               const struct perf_header_info *header,
                                               const struct raw_stack *stack, struct run_info *run,
                                               struct kernel_symbols *symbols);

/* Adds what the header knows of a process's file. `file` may then point to `copy_path`. */
void perf_origin_identify(const struct perf_header_info *header, struct mapped_file *file,
                          char copy_path[PATH_MAX]);
