// The GPU tables of a part of the run. Those of the whole come ready in the data, and are exact
// however the rows were thinned.

import {
  AMOUNT,
  BYTES,
  COUNT,
  type Device,
  type Launch,
  QUEUED,
  SUBMITTED,
  type Subject,
  type Timing,
} from "../data";
import { printable } from "../format";
import { entry, greatest } from "./cache";
import { labelOf, stateOf } from "./facets";
import { keepsItem, type Profile, type Selection } from "./profile";
import type { Items, Range } from "./rows";

export interface Cause {
  name: string;
  total: number;
  states: Map<string, number>;
  /** By node of the profile's tree. */
  stacks: Map<number, number>;
}

export interface Gap extends Range {
  /** The command that ends it. */
  next: number;
}

function sumUp(items: Items<Subject & Partial<Launch>>, { range, kept }: Selection): Timing[] {
  const timings = new Map<string, Timing>();
  const [counts, amounts] = [items.columns[COUNT], items.columns[AMOUNT]];
  for (let row = 0; row < items.length; row++) {
    const { name, status, is_barrier, has_stages } = items.subject(row);
    if (!keepsItem(kept, items.subject(row)) || !items.overlaps(row, range)) continue;
    const sum = entry(timings, name, () => {
      const zeros = { count: 0, staged: 0, failed: 0, total: 0, queued: 0, submitted: 0, bytes: 0 };
      return { name, does_work: false, least: Infinity, most: 0, ...zeros };
    });
    // Rows that were joined no longer know their extremes.
    const length = counts[row] === 1 ? amounts[row] : NaN;
    sum.does_work ||= !is_barrier;
    sum.count += counts[row];
    sum.failed += status ? counts[row] : 0;
    sum.total += amounts[row];
    sum.least = Math.min(sum.least, length);
    sum.most = Math.max(sum.most, length);
    sum.bytes += items.columns[BYTES]?.[row] ?? 0;
    if (!has_stages) continue;
    sum.staged += counts[row];
    sum.queued += items.columns[QUEUED][row];
    sum.submitted += items.columns[SUBMITTED][row];
  }
  return [...timings.values()];
}

export function timings(
  profile: Profile,
  kind: "commands" | "calls",
  selection: Selection,
): Timing[] {
  const rows = selection.isWhole
    ? (profile.report.gpu?.[kind] ?? [])
    : sumUp(profile[kind], selection);
  return rows.map((row) => ({ ...row, name: printable(row.name) || "[unknown]" }));
}

const knownGaps = new WeakMap<Profile, Map<number, ReturnType<typeof findGaps>>>();

/** The times between a device's commands, and the time from its first to its last. */
export function gapsOf(profile: Profile, device: number): { gaps: Gap[]; span: Range } {
  const byDevice = knownGaps.get(profile) ?? new Map();
  knownGaps.set(profile, byDevice);
  return entry(byDevice, device, () => findGaps(profile, device));
}

/** A barrier does no work, however long it ran. */
function findGaps({ commands }: Profile, device: number): { gaps: Gap[]; span: Range } {
  const begin = (row: number) =>
    (commands.subject(row).is_barrier ? commands.ends : commands.starts)[row];
  const rows = [...commands.subjects.keys()].filter(
    (row) => commands.subject(row).device === device,
  );
  rows.sort((a, b) => begin(a) - begin(b));
  const gaps = [];
  const from = rows.length ? begin(rows[0]) : 0;
  let to = from;
  for (const next of rows) {
    if (begin(next) > to) gaps.push({ from: to, to: begin(next), next });
    to = Math.max(to, commands.ends[next]);
  }
  return { gaps, span: { from, to } };
}

/** The longest first. With a `device`, only of that one. */
export function idleCauses(profile: Profile, { range, kept }: Selection, device?: number): Cause[] {
  const { samples, names, tree } = profile;
  const column = samples.columns[profile.value("gpu-idle-time")] ?? [];
  // Which functions are the program's own was decided when the page was written.
  const ranked = new Set(profile.report.gpu?.causes.map(({ site }) => names.nameOfSite[site]));
  const states = profile.contexts.map((context, id) =>
    kept.contexts[id] && (device === undefined || labelOf(context, "gpu") === `${device}`)
      ? stateOf(context)
      : "",
  );
  const causes = new Map<number, Cause>();
  const causeOfNode = new Map<number, Cause>();
  const causeOf = (node: number) => {
    const id = tree.stack(node).find((name) => ranked.has(name)) ?? tree.names[node];
    return entry(causes, id, () => ({
      name: names.text(id),
      total: 0,
      states: new Map(),
      stacks: new Map(),
    }));
  };
  for (let row = 0; row < column.length && samples.starts[row] < range.to; row++) {
    if (samples.ends[row] < range.from) continue;
    const state = states[profile.sampleContexts[row]];
    const time = column[row] && state && samples.part(row, column[row], range);
    if (!time) continue;
    const node = profile.nodeOf(row);
    const cause = entry(causeOfNode, node, () => causeOf(node));
    cause.total += time;
    cause.states.set(state, (cause.states.get(state) ?? 0) + time);
    cause.stacks.set(node, (cause.stacks.get(node) ?? 0) + time);
  }
  return [...causes.values()].sort((a, b) => b.total - a.total);
}

export function commonest<Key>(amounts: Map<Key, number>): Key | undefined {
  return greatest(amounts, ([, amount]) => amount)?.[0];
}

/** Whoever launched the commands, as it is the device that is busy. */
export function deviceUse(
  profile: Profile,
  device: Device,
  selection: Selection,
): { span: number; busy: number } {
  if (!selection.isNarrowed) return device;
  const { range } = selection;
  const { from, to } = gapsOf(profile, device.number).span;
  const span = Math.max(0, Math.min(to, range.to) - Math.max(from, range.from));
  const causes = idleCauses(profile, { ...selection, kept: profile.whole.kept }, device.number);
  return {
    span,
    busy: Math.max(
      0,
      causes.reduce((rest, { total }) => rest - total, span),
    ),
  };
}
