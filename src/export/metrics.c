#include "export/metrics.h"

#include "base/clock.h"
#include "metric/load.h"

struct error *metric_view_init(struct metric_view *view, const struct query *query,
                               const char *split)
{
    view->run = &query->profile.run;
    view->title = run_info_fact(view->run, FACT_COMMAND) ?: "metrics";
    counts_init(&view->counts, &query->profile, split);
    TRY(sample_log_replay(&query->items, &view->counts.sink));
    counts_finish(&view->counts);
    return NULL;
}

void metric_view_deinit(struct metric_view *view)
{
    metric_part_list_deinit(&view->parts);
    counts_deinit(&view->counts);
}

double metric_view_time(const struct metric_view *view, int64_t time_ns)
{
    return (double)((__int128)time_ns - view->counts.intervals.items[0].start_ns) / NS_PER_SECOND;
}

struct error *default_metrics_init(struct default_metrics *metrics, const struct query *query)
{
    TRY(metric_view_init(&metrics->view, query, NULL));
    if (!metrics->view.counts.intervals.count)
        return NULL;
    TRY(metric_set_describe_machine(&metrics->set, &query->profile.run));
    TRY(metric_set_load_built_in(&metrics->set));
    TRY(metric_set_link(&metrics->set));
    TRY(metric_select_default(&metrics->set, &metrics->ids));
    return metric_view_evaluate(&metrics->view, &metrics->set, &metrics->ids);
}

void default_metrics_deinit(struct default_metrics *metrics)
{
    metric_view_deinit(&metrics->view);
    vec_deinit(&metrics->ids);
    metric_set_deinit(&metrics->set);
}
