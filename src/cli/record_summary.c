#include "cli/record_summary.h"

#include <sys/stat.h>

#include "cli/gpu_tables.h"
#include "cli/heap_summary.h"
#include "cli/inputs.h"
#include "cli/metrics_text.h"
#include "cli/summary.h"
#include "cli/terminal.h"
#include "cli/wait_summary.h"
#include "report/report.h"

#define RECORDING_SUFFIX ".heat"

enum {
    HOTTEST_ROWS = 10,
    WAIT_ROWS = 5,
    KERNEL_ROWS = 5,
    ALLOCATOR_ROWS = 5,
};

static char *report_path(const char *recording)
{
    size_t length = strlen(recording), suffix = strlen(RECORDING_SUFFIX);
    if (length > suffix && !strcmp(recording + length - suffix, RECORDING_SUFFIX))
        length -= suffix;
    char *path;
    return asprintf(&path, "%.*s.html", (int)length, recording) < 0 ? NULL : path;
}

static struct error *write_report(const struct query *query, struct report_items *items,
                                  const struct metric_choice *metrics, const char *path)
{
    struct report_request request = {path, items, metrics->ids.count ? &metrics->set : NULL,
                                     &metrics->ids};
    CLEANUP(output_deinit) struct output out = {0};
    TRY(output_open(&out, path));
    TRY(report_write(query, &request, &out));
    return output_finish(&out);
}

static struct error *print_gpu(const struct query *query, const struct gpu_stats *stats)
{
    if (!stats->commands.rows.count)
        return NULL;
    CLEANUP(output_deinit) struct output out = {0};
    TRY(output_open_fd(&out, STDERR_FILENO, "standard error"));
    output_byte(&out, '\n');
    TRY(gpu_write_summary(&(struct gpu_view){query, stats, KERNEL_ROWS}, &out));
    output_byte(&out, '\n');
    /* Like the rest of the summary, it is no failure of the run if nobody reads it. */
    error_free(output_finish(&out));
    return NULL;
}

struct error *summarise_recording(const char *path, const struct metric_choice *metrics,
                                  bool with_report)
{
    /* A device or a pipe cannot be read back. */
    struct stat status;
    if (!stat(path, &status) && !S_ISREG(status.st_mode))
        return NULL;
    static const struct reading_options defaults;
    CLEANUP(query_deinit) struct query query = {0};
    CLEANUP(report_items_deinit) struct report_items items;
    report_items_init(&items, &query.profile);
    items.gpu.sink.item_kinds &= with_report ? ALL_ITEMS : GPU_SUMMARY_ITEMS;
    struct load_request request = {.details = with_report ? REPORT_DETAILS
                                                          : DETAIL_LABELS | DETAIL_READINGS,
                                   .all_values = true,
                                   .quiet = true,
                                   .item_sink = with_report ? &items.sink : &items.gpu.sink};
    TRY(inputs_load(&defaults, &path, 1, request, &query));
    TRY(gpu_stats_finish(&items.gpu));
    const struct run_info *run = &query.profile.run;
    if (run->quality[QUALITY_SAMPLES]) {
        fputc('\n', stderr);
        TRY(print_hottest(&query, HOTTEST_ROWS, stderr));
        fputc('\n', stderr);
        TRY(print_quality(run, stderr));
    } else if (!run_info_fact(run, FACT_THREAD_STATES)) {
        terminal_message(
            "no samples were taken: the program used too little CPU time, or could not be sampled");
    }
    TRY(print_waits(&query, WAIT_ROWS, stderr));
    TRY(print_metric_summary(&query, metrics, path, stderr));
    TRY(print_gpu(&query, &items.gpu));
    TRY(print_allocations(&query, ALLOCATOR_ROWS, stderr));
    VEC_FOREACH (warning, &run->warnings)
        terminal_message("%s", *warning);
    if (!with_report) {
        terminal_message("wrote %s", path);
        return NULL;
    }
    AUTO_FREE char *report = report_path(path);
    TRY_ALLOC(report);
    struct error *error = write_report(&query, &items, metrics, report);
    if (error)
        return error_wrap(error, "wrote %s, but no report", path);
    terminal_message("wrote %s; open %s for the flame graph", path, report);
    return NULL;
}
