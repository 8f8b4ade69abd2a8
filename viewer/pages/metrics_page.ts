// The cards of `stackheat metrics`, for the selected range.

import { type Control, searchBox } from "../controls";
import { element, span } from "../dom";
import { MetricCards } from "../metric_cards";
import type { Interval, Metric, MetricPart } from "../metric_data";
import { Cache } from "../model/cache";
import type { Range } from "../model/rows";
import type { Page, Scene, Surroundings } from "../scene";

/** Its formula cannot be worked out again here, so its sum or its mean over time stands for it. */
function narrowed(metric: Metric, intervals: Interval[], indices: number[]): Metric {
  if (metric.state === "unavailable") return metric;
  const series = indices.map((index) => metric.series?.[index] ?? null);
  let [min, max, sum, known, weighed, seconds] = [Infinity, -Infinity, 0, 0, 0, 0];
  for (const [i, value] of series.entries()) {
    if (value === null) continue;
    const length = intervals[i][1] - intervals[i][0];
    [min, max] = [Math.min(min, value), Math.max(max, value)];
    sum += value;
    known++;
    weighed += value * length;
    seconds += length;
  }
  if (!known) return { ...metric, series: undefined, overall: null };
  return {
    ...metric,
    series,
    min,
    max,
    mean: sum / known,
    overall: metric.unit === "count" ? sum : weighed / seconds,
  };
}

/** Its times count from the start of the run. */
function partIn(all: MetricPart & { start: number }, range?: Range): MetricPart {
  // Counting begins a moment after the run, which is not worth an odd label on every axis.
  const start = Math.abs(all.start / 1e9) > (all.seconds ?? 0) / 200 ? all.start / 1e9 : 0;
  const moved = all.intervals.map((ends) => ends.map((time) => time + start) as Interval);
  if (!range) return { ...all, intervals: moved };
  const indices = [...moved.keys()].filter(
    (i) => moved[i][1] * 1e9 > range.from && moved[i][0] * 1e9 < range.to,
  );
  const intervals = indices.map((index) => moved[index]);
  return {
    ...all,
    intervals,
    metrics: all.metrics.map((metric) => narrowed(metric, intervals, indices)),
  };
}

export class MetricsPage implements Page {
  readonly element: HTMLElement;
  private readonly cards: MetricCards;
  private readonly search: Control;
  private readonly remark = span("quiet");
  private readonly drawn = new Cache<void>();

  constructor({ view, tooltip }: Surroundings) {
    this.cards = new MetricCards(tooltip);
    this.search = searchBox(view, "Find a metric");
    const top = element("nav", {}, this.search.element, this.remark);
    this.element = element("div", { className: "page scrolls" }, top, this.cards.element);
  }

  show({ profile, view, selection }: Scene): void {
    const { metrics } = profile.report;
    const { isNarrowed, shown, kept } = selection;
    const remarks = [
      isNarrowed &&
        "Counts are sums, and other figures means, over the intervals that touch the range.",
      !kept.isAll && "Counters cover the whole target, whatever the filters.",
    ];
    this.remark.textContent = remarks.filter(Boolean).join(" ");
    this.search.update();
    const words = view.get("search");
    if (metrics)
      this.drawn.get([selection, words], () =>
        this.cards.show(partIn(metrics, isNarrowed ? shown : undefined), words),
      );
  }
}
