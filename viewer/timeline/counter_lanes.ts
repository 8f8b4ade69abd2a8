// The lanes of memory and of metrics.

import { themeColour } from "../canvas";
import { amount, printable, rounded } from "../format";
import type { Metric } from "../metric_data";
import { highest, liveHeap, residentSize } from "../model/activity";
import type { Kept, Profile } from "../model/profile";
import type { Range } from "../model/rows";
import { fillSteps } from "../strip";
import type { View } from "../view";
import type { Lane } from "./painter";

const HEIGHT = 30;
const FIRST_LANES = 3;
/** These go first, since each tells another story. */
const TELLING = ["cpus_used", "throttled_periods", "IPC", "run_queue_wait", "memory_used"];

/** `measure` gives a height for each of `count` stretches; NaN where there is none. */
function counterLane(
  title: string,
  spell: (height: number) => string,
  measure: (range: Range, count: number) => Float64Array,
): Lane {
  let read = (_time: number) => NaN;
  return {
    title,
    isInner: true,
    height: HEIGHT,
    draw({ pen, range, width }, y) {
      const heights = measure(range, width);
      read = (time) => heights[Math.floor(((time - range.from) / (range.to - range.from)) * width)];
      const known = heights.map((height) => height || 0);
      const top = highest(known);
      pen.fillStyle = themeColour("level");
      fillSteps(pen, known, 0, width, y + HEIGHT - 3, (HEIGHT - 6) / (top || 1));
      pen.fillStyle = themeColour("ink");
      pen.globalAlpha = 0.75;
      pen.fillText(`up to ${spell(top)}`, 4, y + 11);
      pen.globalAlpha = 1;
    },
    read: (time) => (Number.isFinite(read(time)) ? [[title, spell(read(time))]] : []),
  };
}

function metricLane({ report }: Profile, { name, unit, series = [] }: Metric): Lane {
  const { start = 0, intervals = [] } = report.metrics ?? {};
  const spell = (height: number) => printable(`${rounded(height)} ${unit}`);
  return counterLane(printable(name), spell, ({ from, to }, count) => {
    const heights = new Float64Array(count).fill(NaN);
    for (const [i, value] of series.entries()) {
      const [left, right] = intervals[i].map(
        (time) => ((start + time * 1e9 - from) / (to - from)) * count,
      );
      for (let x = Math.max(Math.floor(left), 0); value !== null && x < Math.min(right, count); x++)
        heights[x] = Math.max(heights[x] || 0, value);
    }
    return heights;
  });
}

/** Only the first few, until the user asks for all. */
export function counterLanes(profile: Profile, kept: Kept, view: View): Lane[] {
  const bytes = (size: number) => amount(Math.round(size), "bytes");
  const heap = profile.value("heap-live-size");
  const metrics = (profile.report.metrics?.metrics ?? []).filter(({ series }) =>
    series?.some(Boolean),
  );
  const rank = ({ name }: Metric) =>
    TELLING.includes(name) ? TELLING.indexOf(name) : TELLING.length;
  const lanes = metrics
    .sort((a, b) => rank(a) - rank(b))
    .map((metric) => metricLane(profile, metric));
  if (profile.resident.length)
    lanes.unshift(
      counterLane("resident size", bytes, (range, count) =>
        residentSize(profile, kept, range, count),
      ),
    );
  if (heap >= 0)
    lanes.unshift(
      counterLane("live heap", bytes, (range, count) =>
        liveHeap(profile, heap, kept, range, count),
      ),
    );
  if (!lanes.length) return [];
  const isOpen = view.has("toggled", "counters");
  const hasMore = lanes.length > FIRST_LANES;
  const head: Lane = {
    title: hasMore && !isOpen ? `Counters (${FIRST_LANES} of ${lanes.length})` : "Counters",
    toggle: hasMore ? { id: "counters", isOpen } : undefined,
    height: 22,
    draw() {},
  };
  return [head, ...(isOpen ? lanes : lanes.slice(0, FIRST_LANES))];
}
