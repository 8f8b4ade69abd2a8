// Where the rows of a flame graph are. A long trunk would fill the window and show nothing, so its
// middle is drawn thin.

export const ROW = 20;
/** A trunk is left alone up to this many rows. */
const LONG_TRUNK = 10;
const [KEPT_ABOVE, KEPT_BELOW] = [2, 3];
const THIN_ROW = 3;
const MAX_THIN_HEIGHT = 45;

export class Ladder {
  /** The rows from `first` on, `count` of them, share `height`. */
  readonly thin = { first: 0, count: 0, height: 0 };

  /** The trunk is `length` rows from the depth `start` on. */
  constructor(start = 0, length = 0) {
    if (length <= LONG_TRUNK) return;
    const count = length - KEPT_ABOVE - KEPT_BELOW;
    const height = Math.min(count * THIN_ROW, MAX_THIN_HEIGHT);
    this.thin = { first: start + KEPT_ABOVE, count, height };
  }

  top(depth: number): number {
    const { first, count, height } = this.thin;
    const thin = Math.min(Math.max(depth - first, 0), count);
    return (depth - thin) * ROW + (thin && Math.floor((thin * height) / count));
  }

  depthAt(y: number): number {
    const { first, count, height } = this.thin;
    const into = Math.floor(y) - first * ROW;
    if (into < 0) return Math.floor(y / ROW);
    if (into < height) return first + Math.ceil(((into + 1) * count) / height) - 1;
    return first + count + Math.floor((into - height) / ROW);
  }
}
