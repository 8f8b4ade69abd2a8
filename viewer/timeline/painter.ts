// Draws stretches of time into the lanes, and remembers where each went.

import { hatch, type Pen, themeColour, writeLabel } from "../canvas";
import type { Range } from "../model/rows";
import type { Scene } from "../scene";

/** In pixels. Of stretches that are closer together, only the first is drawn. */
export const GRAIN = 2;

/** Stretches in order of their starts. An id means what the lane wants it to. */
export interface Track {
  starts: number[];
  ends: number[];
  ids: number[];
}

/** `pick` names what it shows, for the URL and for timeline/picks.ts. */
export interface Hit {
  x: number;
  y: number;
  width: number;
  height: number;
  pick: string;
}

export interface Look {
  /** Without one, the box is not drawn, but can be pointed at. */
  fill?: string;
  label?: string;
  hatched?: boolean;
  /** From 0 to 1: how much of its time a joined row was busy. */
  density?: number;
}

export interface Lane {
  title: string;
  /** Any other lane begins a group. */
  isInner?: boolean;
  /** The item of the setting "toggled" that shows or hides more lanes, and whether they are shown. */
  toggle?: { id: string; isOpen: boolean };
  height: number;
  draw(painter: Painter, y: number): void;
  /** The rows of a tooltip, for a lane that has no boxes. */
  read?(time: number): string[][];
}

/** Deals stretches out to at most `limit` tracks, so that they overlap only in the last. */
export function deal(
  ids: number[],
  start: (id: number) => number,
  end: (id: number) => number,
  limit: number,
): Track[] {
  const tracks: Track[] = [];
  const isFree = ({ ends }: Track, id: number) => ends[ends.length - 1] <= start(id);
  for (const id of ids) {
    let level = 0;
    while (level < Math.min(tracks.length, limit - 1) && !isFree(tracks[level], id)) level++;
    tracks[level] ??= { starts: [], ends: [], ids: [] };
    tracks[level].starts.push(start(id));
    tracks[level].ends.push(end(id));
    tracks[level].ids.push(id);
  }
  return tracks;
}

export class Painter {
  readonly hits: Hit[] = [];
  readonly range: Range;
  readonly ink = themeColour("ink");

  /** Only what lies between 0 and `height` is in view. `picks` are drawn however narrow they are. */
  constructor(
    readonly pen: Pen,
    readonly scene: Scene,
    readonly width: number,
    readonly height: number,
    private readonly picks: string[],
  ) {
    this.range = scene.selection.shown;
  }

  x(time: number): number {
    const { from, to } = this.range;
    return Math.min(Math.max(((time - from) / (to - from)) * this.width, -1), this.width + 1);
  }

  /** Visits the stretches in view, but for those that would hide behind one before them. */
  visit(
    { starts, ends, ids }: Track,
    take: (id: number, left: number, right: number) => void,
  ): void {
    const { from, to } = this.range;
    const pixel = (GRAIN * (to - from)) / this.width;
    for (let i = 0, covered = from; i < ids.length && starts[i] <= to; i++) {
      if (ends[i] < covered) continue;
      covered = Math.max(ends[i], Math.max(starts[i], covered) + pixel);
      // It stands in for those that it hides.
      const left = this.x(starts[i]);
      let end = ends[i];
      const id = ids[i];
      while (i + 1 < ids.length && ends[i + 1] < covered) end = Math.max(end, ends[++i]);
      take(id, left, this.x(end));
    }
  }

  track(track: Track, y: number, height: number, kind: string, look: (id: number) => Look): void {
    if (!this.shows(y, height)) return;
    const draw = (id: number, left: number, right: number) =>
      this.box(left, right, y, height, `${kind}.${id}`, look(id));
    const first = this.hits.length;
    this.visit(track, draw);
    for (const pick of this.picks.filter((each) => each.startsWith(`${kind}.`))) {
      const i = track.ids.indexOf(Number(pick.slice(kind.length + 1)));
      const isInView = track.ends[i] >= this.range.from && track.starts[i] <= this.range.to;
      if (isInView && !this.hits.slice(first).some((hit) => hit.pick === pick))
        draw(track.ids[i], this.x(track.starts[i]), this.x(track.ends[i]));
    }
  }

  shows(y: number, height: number): boolean {
    return y + height >= 0 && y <= this.height;
  }

  box(left: number, right: number, y: number, height: number, pick: string, look: Look): void {
    if (!this.shows(y, height)) return;
    const { pen } = this;
    const x = Math.round(left);
    const width = right - left > 5 ? Math.round(right) - x - 1 : Math.max(Math.round(right) - x, 1);
    this.hits.push({ x, y, width, height, pick });
    if (!look.fill) return;
    const isSparse = (look.density ?? 1) < 1;
    if (isSparse) pen.globalAlpha = 0.45 + 0.55 * (look.density ?? 1);
    pen.fillStyle = look.fill;
    pen.fillRect(x, y, width, height);
    if (isSparse) pen.globalAlpha = 1;
    if (look.hatched && width > 6) hatch(pen, x, y, width, height);
    const { label } = look;
    const spellings = () => this.scene.profile.names.labels.spellings(label ?? "");
    if (label) writeLabel(pen, spellings, x, y + height / 2 + 0.5, width, this.ink);
  }
}
