// Where the frames of a flame graph are, across. Most rows are below the window, so a row is laid
// out only when it is asked for.

import type { Frame } from "./model/frames";

const MIN_WIDTH = 0.25;
/** A frame is of the trunk if it takes this much of the width. */
const TRUNK = 0.9;

export interface Box {
  frame: Frame;
  x: number;
  width: number;
}

export class Layout {
  /** By depth, from left to right. */
  readonly rows: Box[][] = [];
  /** By depth: where frames are too narrow to draw. Left empty, that would look like self. */
  readonly crowds: { x: number; width: number }[][] = [];
  /** How many rows the trunk has, from the zoomed frame on. */
  readonly trunk: number = 0;
  private isComplete = false;

  constructor(
    readonly zoomed: Frame,
    readonly width: number,
  ) {
    for (let frame: Frame | undefined = zoomed; frame; frame = frame.parent)
      this.rows.push([{ frame, x: 0, width }]);
    this.rows.reverse();
    for (; this.rows[zoomed.depth + this.trunk]?.[0]?.width >= TRUNK * width; this.trunk++)
      this.addRow();
  }

  /** Lays out this many rows, if there are as many. */
  extend(count = Infinity): void {
    while (!this.isComplete && this.rows.length < count) this.addRow();
  }

  private addRow(): void {
    const scale = this.width / this.zoomed.width;
    const row = [];
    const crowds = [];
    for (let { frame, x } of this.rows[this.rows.length - 1]) {
      const end = x + frame.childrenWidth * scale;
      for (const child of frame.children) {
        const width = child.width * scale;
        if (width < MIN_WIDTH) break;
        // Of those that share a pixel, the one over its middle is drawn.
        if (Math.round(x + width) > Math.round(x)) row.push({ frame: child, x, width });
        x += width;
      }
      const [left, right] = [Math.round(x), Math.round(end)];
      if (right > left) crowds.push({ x: left, width: right - left });
    }
    this.crowds[this.rows.length] = crowds;
    if (row.length || crowds.length) this.rows.push(row);
    else this.isComplete = true;
  }
}
