// Samples and items, as columns. A row may stand for several that were joined.

import type { PackedItems, PackedRows, Subject } from "../data";

export interface Range {
  from: number;
  to: number;
}

export const ALL_TIME: Range = { from: -Infinity, to: Infinity };

const NO_ROWS: PackedRows = {
  step: 0,
  phase: 0,
  delays: [],
  durations: [],
  subjects: [],
  columns: [],
};

export class Rows {
  readonly length: number;
  /** Rows before this one have no time, and start at minus infinity. */
  readonly firstTimed: number;
  readonly starts: Float64Array;
  /** One that is before its start marks a row which takes back what was added then. */
  readonly ends: Float64Array;
  readonly subjects: number[];
  readonly columns: number[][];

  constructor(private readonly packed = NO_ROWS) {
    const { delays, durations } = packed;
    this.subjects = packed.subjects;
    this.columns = packed.columns;
    this.length = packed.subjects.length;
    this.firstTimed = this.length - delays.length;
    this.starts = new Float64Array(this.length).fill(-Infinity);
    this.ends = this.starts.slice();
    for (let i = 0, time = 0; i < delays.length; i++) {
      time += delays[i];
      this.starts[this.firstTimed + i] = time;
      this.ends[this.firstTimed + i] = time + durations[i];
    }
  }

  /** Widens a range to whole steps, so that it cuts no row that was joined within one. */
  aligned({ from, to }: Range): Range {
    const { step, phase } = this.packed;
    if (!step) return { from, to };
    return {
      from: Math.floor((from + phase) / step) * step - phase,
      to: Math.ceil((to + phase) / step) * step - phase,
    };
  }

  /** The part of a row's amount that lies in a range, by the rules of --from and --to. */
  part(row: number, amount: number, { from, to }: Range): number {
    const start = this.starts[row];
    const end = this.ends[row];
    if (end <= start) return start < to && end >= from ? amount : 0;
    if (start >= from && end <= to) return amount;
    if (start >= to || end <= from) return 0;
    const before = (time: number) => Math.round(amount * ((time - start) / (end - start)));
    return before(Math.min(end, to)) - before(Math.max(start, from));
  }

  overlaps(row: number, { from, to }: Range): boolean {
    return this.starts[row] < to && Math.max(this.ends[row], this.starts[row] + 1) > from;
  }
}

export class Items<Kind extends Subject = Subject> extends Rows {
  private readonly kinds: Kind[];

  constructor(packed?: PackedItems<Kind>) {
    super(packed?.rows);
    this.kinds = packed?.subjects ?? [];
  }

  subject(row: number): Kind {
    return this.kinds[this.subjects[row]];
  }
}

/** Sums amounts into equal stretches of time. */
export class Bins {
  readonly width: number;
  private readonly sums: Float64Array;
  /** By how much each bin's share of the long amounts differs from that of the bin before. */
  private readonly slopes: Float64Array;

  constructor(
    private readonly range: Range,
    private readonly count: number,
  ) {
    this.width = (range.to - range.from) / count;
    this.sums = new Float64Array(count + 1);
    this.slopes = new Float64Array(count + 2);
  }

  add(start: number, end: number, amount: number): void {
    const left = (start - this.range.from) / this.width;
    const right = (end - this.range.from) / this.width;
    if (left > this.count || Math.max(left, right) < 0) return;
    if (right <= left || Math.floor(left) === Math.floor(right)) {
      this.sums[Math.min(Math.floor(left), this.count - 1)] += amount;
      return;
    }
    const density = amount / (right - left);
    this.rise(Math.max(left, 0), density);
    this.rise(Math.min(right, this.count), -density);
  }

  finish(): Float64Array {
    let density = 0;
    return this.sums.subarray(0, this.count).map((sum, bin) => {
      density += this.slopes[bin];
      return sum + density;
    });
  }

  private rise(at: number, density: number): void {
    const bin = Math.floor(at);
    this.sums[bin] += density * (bin + 1 - at);
    this.slopes[bin + 1] += density;
  }
}
