// Values over time.

import { AMOUNT, COUNT } from "../data";
import { entry } from "./cache";
import { STATES, stateOf } from "./facets";
import type { Kept, Profile } from "./profile";
import { Bins, type Range } from "./rows";

export function isLiveHeap(name: string): boolean {
  return name.startsWith("heap-live-");
}

/** For each state, how much of a value falls into each of `count` stretches of the range. */
export function activity(
  profile: Profile,
  value: number,
  kept: Kept,
  range: Range,
  count: number,
): Float64Array[] {
  const { samples, sampleContexts } = profile;
  const layers = STATES.map(() => new Bins(range, count));
  const layerOf = profile.contexts.map(
    (context) => layers[STATES.indexOf(stateOf(context))] ?? layers[2],
  );
  const column = samples.columns[value];
  const isTime = profile.report.values[value].unit === "nanoseconds";
  // What is found missing when a whole process ends was spent at no known time.
  const unsampled = profile.names.find("[unsampled]");
  const isRemainder = (row: number) =>
    profile.tree.names[profile.nodeOf(row)] === unsampled &&
    !profile.threads[profile.contextOf(row).thread].tid;
  for (let row = samples.firstTimed; row < samples.length; row++) {
    if (!column[row] || !kept.contexts[sampleContexts[row]] || isRemainder(row)) continue;
    const end = samples.ends[row];
    // A sample of time stands for the time before it.
    const start =
      isTime && end === samples.starts[row] ? Math.max(end - column[row], 0) : samples.starts[row];
    layerOf[sampleContexts[row]].add(Math.min(start, isTime ? end : start), end, column[row]);
  }
  return layers.map((bins) => bins.finish());
}

/** The greatest height that a level has in each of `count` stretches of the range. */
class Levels {
  private readonly heights: Float64Array;
  private level = 0;
  private bin = 0;

  constructor(
    private readonly range: Range,
    count: number,
  ) {
    this.heights = new Float64Array(count);
  }

  /** Call it in order of time. */
  change(time: number, by: number): void {
    const { from, to } = this.range;
    const { heights } = this;
    const bin = Math.min(
      Math.floor(((time - from) / (to - from)) * heights.length),
      heights.length,
    );
    if (bin > this.bin) heights.fill(this.level, this.bin + 1, bin + 1);
    this.bin = Math.max(bin, 0);
    this.level += by;
    if (bin < heights.length)
      heights[this.bin] = Math.max(bin < 0 ? 0 : heights[this.bin], this.level);
  }

  finish(): Float64Array {
    return this.heights.fill(this.level, this.bin + 1);
  }
}

export function liveHeap(
  profile: Profile,
  value: number,
  kept: Kept,
  range: Range,
  count: number,
): Float64Array {
  const { samples, sampleContexts, duration } = profile;
  const column = samples.columns[value];
  const levels = new Levels(range, count);
  // The leaks of ended processes come back at the very end. Samples of one time are one change.
  for (let row = samples.firstTimed, by = 0; samples.starts[row] < duration; row++) {
    if (kept.contexts[sampleContexts[row]]) by += column[row];
    if (!by || samples.starts[row + 1] === samples.starts[row]) continue;
    levels.change(samples.starts[row], by);
    by = 0;
  }
  return levels.finish();
}

/** Of all processes together. Each counts from its first reading to its last. */
export function residentSize(
  profile: Profile,
  kept: Kept,
  range: Range,
  count: number,
): Float64Array {
  const { resident, threads } = profile;
  const pidOf = (row: number) => threads[resident.subject(row).thread].pid;
  const processes = new Map<number, { size: number; lastRow: number }>();
  const process = (row: number) => entry(processes, pidOf(row), () => ({ size: 0, lastRow: row }));
  for (let row = 0; row < resident.length; row++) process(row).lastRow = row;
  const levels = new Levels(range, count);
  for (let row = 0; row < resident.length; row++) {
    if (!kept.threads[resident.subject(row).thread]) continue;
    const own = process(row);
    const size = resident.columns[AMOUNT][row] / resident.columns[COUNT][row];
    levels.change(resident.starts[row], size - own.size);
    own.size = size;
    if (row === own.lastRow && row < resident.length - 1)
      levels.change(resident.starts[row], -size);
  }
  return levels.finish();
}

export function highest(values: ArrayLike<number | null>): number {
  let most = 0;
  for (let i = 0; i < values.length; i++) most = Math.max(most, values[i] ?? 0);
  return most;
}
