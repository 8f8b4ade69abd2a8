#include "cli/gpu_launch_table.h"

#include <inttypes.h>
#include <math.h>

#include "base/macros.h"
#include "cli/gpu_metrics.h"
#include "cli/terminal.h"

/* rocprof's names. The counters come between the two. */
static const struct table_column leading_columns[] = {
    {"Index", "index", CELL_ID}, {"KernelName", "kernel", CELL_TEXT},
    {"gpu-id", "gpu", CELL_ID},  {"queue-id", "queue", CELL_ID},
    {"pid", NULL, CELL_ID},      {"tid", "thread", CELL_ID},
    {"grd", "grid", CELL_COUNT}, {"wgr", "group", CELL_COUNT, true},
};
static const struct table_column time_columns[] = {
    {"CallNs", "call at", CELL_MOMENT},    {"QueuedNs", NULL, CELL_MOMENT},
    {"DispatchNs", NULL, CELL_MOMENT},     {"BeginNs", NULL, CELL_MOMENT},
    {"EndNs", NULL, CELL_MOMENT},          {NULL, "queued", CELL_NANOSECONDS},
    {NULL, "submitted", CELL_NANOSECONDS}, {"DurationNs", "executed", CELL_NANOSECONDS},
};
static const struct table_column shared_column = {"SharedCounts", "shared", CELL_COUNT, true};

static void put_launch(const struct profile *profile, const struct gpu_launch *launch,
                       struct table *table)
{
    const struct thread *thread = profile_thread(profile, launch->thread);
    table_put_integer(table, launch->index);
    table_put_text(table, profile_string(profile, launch->name));
    table_put_integer(table, launch->device);
    table_put_integer(table, launch->queue);
    table_put_integer(table, profile_process(profile, thread->process)->pid);
    table_put_integer(table, thread->tid);
    table_put_integer(table, launch->grid);
    table_put_integer(table, launch->group);
}

static void put_stage(const struct gpu_launch *launch, int64_t ns, struct table *table)
{
    if (launch->flags & GPU_NO_STAGES)
        table_put_number(table, NAN);
    else
        table_put_integer(table, ns);
}

static void put_times(const struct gpu_launch *launch, struct table *table)
{
    const struct gpu_stages *at = &launch->at;
    table_put_integer(table, at->call_ns);
    put_stage(launch, at->queued_ns, table);
    put_stage(launch, at->submitted_ns, table);
    table_put_integer(table, at->begin_ns);
    table_put_integer(table, at->end_ns);
    put_stage(launch, at->submitted_ns - at->queued_ns, table);
    put_stage(launch, at->begin_ns - at->submitted_ns, table);
    table_put_integer(table, at->end_ns - at->begin_ns);
}

static void warn_of_omissions(const struct gpu_launches *launches)
{
    if (launches->untimed)
        terminal_message("launches that did not finish, or have no usable times, are left out: "
                         "%" PRIu64 ".",
                         launches->untimed);
    if (launches->mismatches)
        terminal_message("the passes did not launch the same kernels in the same order, so %" PRIu64
                         " counts belong to no row and are left out.",
                         launches->mismatches);
    if (launches->has_too_many_counters)
        terminal_message("counters past the limit of %d are left out.", MAX_GPU_COUNTERS);
}

struct error *gpu_write_launches(const struct query *query, struct gpu_launches *launches,
                                 const struct metric_options *options, size_t limit,
                                 struct table *table)
{
    TRY(gpu_launches_finish(launches));
    CLEANUP(gpu_metrics_deinit) struct gpu_metrics metrics = {0};
    TRY(gpu_metrics_init(&metrics, options, &query->profile, launches));
    TRY(table_add_columns(table, leading_columns, ARRAY_SIZE(leading_columns)));
    VEC_FOREACH (counter, &launches->counters) {
        const char *name = profile_string(&query->profile, *counter);
        TRY(table_add_columns(table, &(struct table_column){name, name, CELL_COUNT}, 1));
    }
    VEC_FOREACH (column, &metrics.columns)
        TRY(table_add_columns(table, &(struct table_column){column->name, column->name, CELL_COUNT},
                              1));
    TRY(table_add_columns(table, time_columns, ARRAY_SIZE(time_columns)));
    TRY(table_add_columns(table, &shared_column, launches->any_shared));
    for (; limit && !output_failed(table->output); limit--) {
        const struct gpu_launch *launch;
        TRY(gpu_launches_next(launches, &launch));
        if (!launch)
            break;
        put_launch(&query->profile, launch, table);
        VEC_FOREACH (count, &launches->counts)
            table_put_number(table, *count);
        gpu_metrics_run(&metrics, launches, launch->at.end_ns - launch->at.begin_ns);
        VEC_FOREACH (column, &metrics.columns)
            table_put_number(table, column->last.number);
        put_times(launch, table);
        if (launches->any_shared)
            table_put_integer(table, launches->is_shared);
    }
    warn_of_omissions(launches);
    return gpu_metrics_explain(&metrics);
}
