// What a page is given each time that it is to show itself.

import type { Profile, Selection } from "./model/profile";
import type { Range } from "./model/rows";
import type { Tooltip } from "./tooltip";
import type { Settings, View } from "./view";

/** The narrowest range, in nanoseconds. */
const LEAST_RANGE = 100;

export interface Surroundings {
  profile: Profile;
  view: View;
  tooltip: Tooltip;
}

export interface Scene extends Surroundings {
  selection: Selection;
  /** An index of the report's values. */
  value: number;
  dark: boolean;
}

export interface Page {
  readonly element: HTMLElement;
  show(scene: Scene): void;
  /** What takes the keyboard when the page comes up. */
  readonly focus?: HTMLElement;
  /** Its own keys. They work wherever the focus is, except in a field. */
  readonly keys?: Partial<Record<string, () => void>>;
}

/** Moves a range into the run, and keeps its length. */
export function rangeSettings({ from, to }: Range, duration: number): Settings {
  const length = Math.min(Math.max(to - from, LEAST_RANGE), duration);
  const start = Math.round(Math.min(Math.max(from, 0), duration - length));
  const end = Math.round(start + length);
  return { from: start > 0 ? `${start}` : "", to: end < duration ? `${end}` : "" };
}

/** Scales the selected range around the point `at`, then moves it. Both are parts of its length. */
export function moveRange(
  { profile, view }: Surroundings,
  scale: number,
  at: number,
  shift: number,
): void {
  const { from, to } = profile.select(view).shown;
  const start = from + (to - from) * (at * (1 - scale) + shift);
  view.set(
    rangeSettings({ from: start, to: start + (to - from) * scale }, profile.duration),
    "move",
  );
}

/** Zooms or moves the range if `key` is one of W, A, S and D. */
export function steer(surroundings: Surroundings, key: string): boolean {
  const move = { w: [0.5, 0], s: [2, 0], a: [1, -0.25], d: [1, 0.25] }[key];
  if (move && surroundings.profile.duration) moveRange(surroundings, move[0], 0.5, move[1]);
  return Boolean(move);
}
