/* The calls of GPU runtimes in a Chrome trace, and the arrows from them to what they launched. */
#pragma once

#include "export/trace.h"
#include "query/sorter.h"

/* Of all these events: DevTools binds an arrow only to slices of its own category. */
#define GPU_CATEGORY "gpu"

struct gpu_calls {
    struct sorter events;
};

void gpu_calls_init(struct gpu_calls *calls);
void gpu_calls_deinit(struct gpu_calls *calls);

MUST_USE struct error *gpu_calls_add(struct gpu_calls *calls, const struct item *call);

/* From the call `id`, which `thread` began at `call_ns`, to the slice that begins at `begin_ns`. */
MUST_USE struct error *gpu_calls_add_arrow(struct gpu_calls *calls, int64_t id, uint32_t thread,
                                           int64_t call_ns, struct trace_row row, int64_t begin_ns);

MUST_USE struct error *gpu_calls_write(struct gpu_calls *calls, struct trace *trace);
