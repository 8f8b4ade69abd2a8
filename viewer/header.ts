// What ran, for how long, and how far to trust it.

import type { Comparison, Report, Run, Value } from "./data";
import { type Child, element, span } from "./dom";
import { amount, count, date, growth, printable, signedAmount, valueTitle } from "./format";

/** Figures worse than these are marked. */
const ENOUGH_SAMPLES = 100;
const ENOUGH_COMPLETE = 0.95;

export function figure(label: string, text: string, poor = false): HTMLElement {
  const className = poor ? "poor" : "";
  return element("div", { className }, element("dd", {}, text), element("dt", {}, label));
}

/** Rounded down, so that 100% means all. */
function wholeShare(part: number): string {
  return `${Math.floor(part * 1000 + 1e-9) / 10}%`;
}

function qualityFigures({ duration_ns, quality }: Run): Child[] {
  const { samples, rate_hz, complete_stacks, unnamed_frames, lost_samples } = quality;
  const unsampled = quality.unsampled_cpu_ns;
  const rate = rate_hz ? ` at ${count(Math.round(rate_hz))} Hz` : "";
  return [
    !!duration_ns && figure("duration", amount(duration_ns, "nanoseconds")),
    samples !== null && figure(`samples${rate}`, count(samples), samples < ENOUGH_SAMPLES),
    complete_stacks !== null &&
      figure("complete stacks", wholeShare(complete_stacks), complete_stacks < ENOUGH_COMPLETE),
    unnamed_frames !== null && figure("named frames", wholeShare(1 - unnamed_frames)),
    lost_samples !== null && figure("lost samples", count(lost_samples), lost_samples > 0),
    !!unsampled && figure("unsampled", amount(unsampled, "nanoseconds")),
  ];
}

function comparisonFigures(comparison: Comparison, runs: Run[], unit: string): Child[] {
  const side = (name: "before" | "after", { quality }: Run) => {
    const { samples, complete_stacks, lost_samples } = quality;
    const label = [
      name,
      samples !== null && `${count(samples)} samples`,
      complete_stacks !== null && `${wholeShare(complete_stacks)} complete`,
      lost_samples && `${count(lost_samples)} lost`,
    ];
    return figure(label.filter(Boolean).join(" · "), amount(comparison[name].total, unit));
  };
  const { total, drift, normalized, significant_count } = comparison;
  return [
    side("before", runs[0]),
    side("after", runs[1]),
    normalized
      ? figure("before is scaled to after", "shares")
      : figure("change", growth(total.before, total.after) || signedAmount(total.change, unit)),
    !!drift && figure("put down to the machine", growth(1, 1 + drift)),
    figure("significant changes", count(significant_count), significant_count > 0),
  ];
}

export function figures(report: Report, value: Value, total: number): Child[] {
  if (report.comparison) return comparisonFigures(report.comparison, report.runs, value.unit);
  return [
    figure(valueTitle(value.name), amount(total, value.unit)),
    ...qualityFigures(report.runs[0]),
  ];
}

export function heading(report: Report): HTMLElement {
  const { facts, started_ns } = report.runs[report.runs.length - 1];
  const details = [
    report.comparison && facts.command,
    started_ns && date(started_ns),
    facts.host,
    facts.exit_status !== "0" && facts.exit_status && `exit status ${facts.exit_status}`,
    facts.engine && `${facts.engine} engine`,
    facts.kernel && `Linux ${facts.kernel}`,
  ];
  const title = printable(report.title);
  return element(
    "div",
    { id: "heading" },
    element("h1", { title }, title),
    element("p", {}, span("brand", "stackheat"), printable(details.filter(Boolean).join(" · "))),
  );
}

export function notices(report: Report): HTMLElement {
  const lead = (i: number) => (report.comparison ? ["Before: ", "After: "][i] : "");
  const lines = report.runs.flatMap((run, i) => run.warnings.map((warning) => lead(i) + warning));
  const below = Math.max(report.tree.thinned_below, report.inverted_tree?.thinned_below ?? 0);
  if (below)
    lines.push(
      `This profile is thinned: frames below ${count(100 * below)}% of the whole are ` +
        "joined into [thinned]. The amounts of the others are exact, and so is the table until you filter.",
    );
  const tables = [report.samples, report.ranges?.rows, report.calls?.rows, report.commands?.rows];
  const step = Math.max(...tables.map((rows) => rows?.step ?? 0));
  const duration = report.runs[0].duration_ns;
  if (step && duration)
    lines.push(
      `Time is thinned: like things within ${amount(Math.min(step, duration), "nanoseconds")} of each other are ` +
        "shown as one. Counts and totals are exact.",
    );
  for (const key of report.left_out_labels ?? [])
    lines.push(`The label "${key}" has too many values for a menu. Pick one with --label.`);
  const items = lines.map((line) => element("li", {}, printable(line)));
  return element("ul", { id: "notices", hidden: !lines.length }, ...items);
}

export function whyEmpty(report: Report, value: Value): string {
  const { warnings, quality } = report.runs[0];
  if (value.total) return "Nothing is left in this range of time, with these filters.";
  if (report.values.some((other) => other.total))
    return `No sample has any ${printable(value.name)}. Choose another value above.`;
  if (warnings.length) return "There are no samples. The note above says why.";
  if (quality.samples === 0)
    return (
      "No sample was taken: the program ended too soon, or spent its time waiting and not on a " +
      "CPU. Give it more work, or raise the rate with -F."
    );
  return "The input holds no samples.";
}
