/* A Chrome trace, for Perfetto and DevTools. */
#include "base/cleanup.h"
#include "base/macros.h"
#include "export/exporter.h"
#include "export/trace.h"

static struct error *(*const parts[])(struct trace *trace) = {
    trace_write_samples, trace_write_states,   trace_write_ranges,
    trace_write_gpu,     trace_write_counters, trace_write_heap,
};

static struct error *write_chrome(const struct query *query, const void *options,
                                  struct output *out)
{
    CLEANUP(trace_deinit) struct trace trace = {query, options, {out}};
    json_begin_object(&trace.json, NULL);
    json_begin_array(&trace.json, "traceEvents");
    for (size_t i = 0; i < ARRAY_SIZE(parts) && !output_failed(out); i++)
        TRY(parts[i](&trace));
    output_string(out, "\n]}\n");
    return NULL;
}

const struct exporter chrome_exporter = {
    .name = "chrome",
    .extensions = {".json"},
    .preferred_value = VALUE_WALL_TIME,
    .details = DETAIL_SAMPLES | DETAIL_ITEMS(ALL_ITEMS),
    .write = write_chrome,
};
