// A chart of values that each hold for an interval. It is SVG that stretches, so it needs no
// drawing again when its size or the theme changes.

import { element, span } from "./dom";
import { amount, rounded } from "./format";
import type { Interval } from "./metric_data";

/** The width of the picture in its own units, and so the most steps that it shows. */
const STEPS = 1000;

export type Series = (number | null)[];

/** Gets the interval under the pointer, or nothing when the pointer leaves. */
export type Pointing = (at?: { index: number; x: number; y: number }) => void;

interface Step {
  from: number;
  to: number;
  low: number;
  high: number;
}

function svgElement(tag: string, attributes: Record<string, string>): SVGElement {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** The least of 1, 2, 4, 6, 8 times a power of ten that reaches `value`, so that it halves well. */
function roundUp(value: number): number {
  if (value <= 0) return 0;
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4, 6, 8].find((digit) => digit * power * (1 + 1e-9) >= value) ?? 10);
}

function short(value: number): string {
  const scale = Math.min(Math.floor(Math.log10(Math.abs(value)) / 3), 4);
  return scale > 0 ? rounded(value / 1000 ** scale) + "kMGT"[scale - 1] : rounded(value);
}

/** Each series as the running total of those up to it. */
function stacked(layers: Series[]): Series[] {
  const totals: Series[] = [];
  for (const layer of layers) {
    const below = totals[totals.length - 1];
    totals.push(layer.map((value, i) => (value === null ? null : value + (below?.[i] ?? 0))));
  }
  return totals;
}

export class Chart {
  readonly element: HTMLElement;
  private readonly cursor = element("div", { className: "cursor", hidden: true });
  private readonly start: number;
  private readonly length: number;
  private readonly top: number;
  private readonly bottom: number;

  /** Several layers are stacked. `intervals` is in order of time, and not empty. */
  constructor(
    label: string,
    private readonly intervals: Interval[],
    layers: Series[],
    onPoint: Pointing,
  ) {
    const totals = stacked(layers);
    const values = totals.flat();
    const reach = (sign: number) =>
      roundUp(values.reduce<number>((most, value) => Math.max(most, sign * (value ?? 0)), 0));
    this.bottom = -reach(-1);
    this.top = reach(1) || (this.bottom ? 0 : 1);
    this.start = intervals[0][0];
    this.length = intervals[intervals.length - 1][1] - this.start;

    const picture = svgElement("svg", { viewBox: `0 0 ${STEPS} 100`, preserveAspectRatio: "none" });
    for (const [i, series] of [...totals.entries()].reverse())
      picture.append(...this.draw(series, layers.length > 1 ? `layer layer-${i}` : "single"));
    const plot = element("div", { className: "plot", role: "img", ariaLabel: label });
    plot.append(picture, this.cursor);
    plot.onpointermove = ({ clientX: x, clientY: y }) => {
      const { left, width } = plot.getBoundingClientRect();
      onPoint({ index: this.indexAt(this.start + ((x - left) / width) * this.length), x, y });
    };
    plot.onpointerleave = () => onPoint();

    const levels = [this.top, (this.top + this.bottom) / 2, this.bottom].map(short);
    const times = [0, 0.5, 1].map((part) => amount(this.start + part * this.length, "seconds"));
    const axis = (className: string, labels: string[]) =>
      element("div", { className }, ...labels.map((text) => span("", text)));
    this.element = element("div", { className: "chart" });
    this.element.append(axis("levels", levels), plot, axis("times", times));
  }

  /** Marks an interval, or none. */
  mark(index?: number): void {
    this.cursor.hidden = index === undefined;
    if (index === undefined) return;
    const [from, to] = this.intervals[index].map((time) => (100 * this.x(time)) / STEPS);
    Object.assign(this.cursor.style, { left: `${from}%`, width: `${to - from}%` });
  }

  private x(time: number): number {
    return (STEPS * (time - this.start)) / this.length;
  }

  private y(value: number): string {
    return ((100 * (this.top - value)) / (this.top - this.bottom)).toFixed(2);
  }

  private indexAt(time: number): number {
    const index = this.intervals.findIndex(([, end]) => end > time);
    return index < 0 ? this.intervals.length - 1 : index;
  }

  /** Runs of steps without a gap. Intervals too narrow to see share a step, which keeps peaks. */
  private runs(series: Series): Step[][] {
    const runs: Step[][] = [];
    let last: Step | undefined;
    for (const [i, value] of series.entries()) {
      if (value === null) continue;
      const [from, to] = this.intervals[i].map((time) => this.x(time));
      const joins = last && from - last.to < 1;
      if (last && joins && last.to - last.from < 1) {
        Object.assign(last, {
          to,
          low: Math.min(last.low, value),
          high: Math.max(last.high, value),
        });
        continue;
      }
      last = { from, to, low: value, high: value };
      if (joins) runs[runs.length - 1].push(last);
      else runs.push([last]);
    }
    return runs;
  }

  private draw(series: Series, className: string): SVGElement[] {
    let line = "";
    let area = "";
    for (const run of this.runs(series)) {
      const from = run[0].from.toFixed(1);
      const outline = run
        .map(({ to, low, high }) => `V${this.y(low)}V${this.y(high)}H${to.toFixed(1)}`)
        .join("");
      line += `M${from} ${this.y(run[0].low)}${outline}`;
      area += `M${from} ${this.y(0)}${outline}V${this.y(0)}Z`;
    }
    return [
      svgElement("path", { class: `area ${className}`, d: area }),
      svgElement("path", { class: `line ${className}`, d: line }),
    ];
  }
}
