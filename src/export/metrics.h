/* The metrics of a query, and the files that they are written as (docs/metrics.md). */
#pragma once

#include "codec/json_writer.h"
#include "metric/results.h"
#include "query/query.h"

/* What a query needs for its metrics. */
#define DETAIL_READINGS DETAIL_ITEMS(ITEM_BIT(ITEM_READING))

/* A zeroed one is empty. It must not move once initialised. */
struct metric_view {
    const struct run_info *run;
    /* The command, unless the caller knows better. */
    const char *title;
    struct counts counts;
    /* Empty if there are no counts. */
    metric_part_list parts;
};

/* Gathers the counts. `split` is LABEL_CPU, LABEL_SOCKET or NULL. */
MUST_USE struct error *metric_view_init(struct metric_view *view, const struct query *query,
                                        const char *split);
void metric_view_deinit(struct metric_view *view);

static inline MUST_USE struct error *
metric_view_evaluate(struct metric_view *view, const struct metric_set *set, const metric_ids *ids)
{
    return metric_parts_evaluate(set, ids, &view->counts, &view->parts);
}

/* Seconds since the first interval began. */
double metric_view_time(const struct metric_view *view, int64_t time_ns);

/* The built-in metrics of a query's whole target. A zeroed one is empty. */
struct default_metrics {
    struct metric_set set;
    metric_ids ids;
    struct metric_view view;
};

MUST_USE struct error *default_metrics_init(struct default_metrics *metrics,
                                            const struct query *query);
void default_metrics_deinit(struct default_metrics *metrics);

/* A row for each metric, or for each interval. */
void metrics_write_csv(const struct metric_view *view, struct output *out);
void metrics_write_series_csv(const struct metric_view *view, struct output *out);

/* What viewer/metric_data.ts describes. */
void metrics_write_json(const struct metric_view *view, bool with_series, struct output *out);
/* Members of an open object. */
void metric_put_definition(const struct metric *metric, struct json_writer *json);
void metric_put_part(const struct metric_view *view, const struct metric_part *part,
                     bool with_series, struct json_writer *json);

MUST_USE struct error *metrics_write_page(const struct metric_view *view, struct output *out);
