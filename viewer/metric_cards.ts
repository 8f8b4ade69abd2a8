// A card for each metric, with charts that share one cursor.

import { Chart, type Series } from "./chart";
import { type Child, element, fill, span } from "./dom";
import { amount, printable, rounded } from "./format";
import type { Metric, MetricPart } from "./metric_data";
import type { Tooltip } from "./tooltip";

/** The first level of top-down, from the bottom of the chart up. Together they are all slots. */
const SLOT_SHARES = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"];

function spelled(value: number | null | undefined): string {
  return value === null || value === undefined ? "–" : rounded(value);
}

export class MetricCards {
  readonly element = element("div", { className: "metrics" });
  private charts: Chart[] = [];

  constructor(private readonly tooltip: Tooltip) {}

  /** Shows the metrics that have `words` in their name, groups or description. */
  show(part: MetricPart, words = ""): void {
    const wanted = part.metrics.filter(({ name, groups, description }) =>
      `${name} ${groups} ${description}`.toLowerCase().includes(words.toLowerCase()),
    );
    const had = wanted.filter(({ state }) => state !== "unavailable");
    this.charts = [];
    const cards = [this.slotCard(part, had), ...had.map((metric) => this.card(part, metric))];
    fill(this.element, [
      element("div", { className: "cards" }, ...cards),
      !wanted.length && element("p", { className: "quiet" }, "No metric matches."),
      missingList(
        wanted.filter(({ state }) => state === "unavailable"),
        !had.length,
      ),
    ]);
  }

  private card(part: MetricPart, metric: Metric): HTMLElement {
    const { name, unit, description, note, min, mean, max } = metric;
    const chart = this.chart(part, name, [metric]);
    const spread = `min ${spelled(min)} · mean ${spelled(mean)} · max ${spelled(max)}`;
    return element(
      "section",
      { className: "panel card" },
      element("h2", {}, printable(name)),
      element("p", {}, span("overall", spelled(metric.overall)), span("quiet", printable(unit))),
      chart,
      chart && element("p", { className: "quiet" }, spread),
      note && element("p", { className: "note" }, printable(note)),
      description &&
        element("p", { className: "quiet about", title: description }, printable(description)),
    );
  }

  private slotCard(part: MetricPart, metrics: Metric[]): Child {
    const shares = SLOT_SHARES.flatMap(
      (wanted) => metrics.find(({ name, series }) => series && name.toLowerCase() === wanted) ?? [],
    );
    if (shares.length < SLOT_SHARES.length) return null;
    const title = "Where the pipeline's slots go";
    const legend = shares.map((metric, i) =>
      span("", span(`key layer-${i}`), `${metric.name} ${spelled(metric.overall)}%`),
    );
    return element(
      "section",
      { className: "panel card wide" },
      element("h2", {}, title),
      element("p", { className: "legend" }, ...legend),
      this.chart(part, title, shares),
    );
  }

  /** There is none of a single interval. */
  private chart({ intervals, seconds }: MetricPart, label: string, metrics: Metric[]): Child {
    const layers = metrics.flatMap(({ series }): Series[] => (series ? [series] : []));
    if (intervals.length < 2 || !seconds || !layers.length) return null;
    const chart = new Chart(label, intervals, layers, (at) => {
      for (const each of this.charts) each.mark(at?.index);
      if (!at) return this.tooltip.hide();
      const times = intervals[at.index].map((time) => amount(time, "seconds"));
      const rows = metrics.map(({ name, unit, series }) =>
        [name, spelled(series?.[at.index]), unit].map(printable),
      );
      this.tooltip.show(at.x, at.y, times.join(" to "), rows, null);
    });
    this.charts.push(chart);
    return chart.element;
  }
}

function missingList(metrics: Metric[], open: boolean): Child {
  const row = ({ name, note }: Metric) =>
    element("tr", {}, element("th", {}, printable(name)), element("td", {}, printable(note)));
  return (
    metrics.length > 0 &&
    element(
      "details",
      { className: "missing", open },
      element("summary", {}, `${metrics.length} not available, and why`),
      element("table", {}, ...metrics.map(row)),
    )
  );
}
