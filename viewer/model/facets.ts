// What samples can be filtered by: their process, thread, state and labels.

import type { Context, Thread } from "../data";
import { clipped, count, printable } from "../format";
import type { Key } from "../view";
import { entry } from "./cache";

export const STATES = ["running", "runnable", "blocked"];

export interface Facet {
  key: Key;
  title: string;
  /** The text that stands for each choice in the URL, and the one in the menu. */
  choices: Map<string, string>;
  /** Whether it needs no more than a context's thread. */
  isOfThreads: boolean;
  keeps(context: Context, choice: string): boolean;
}

export function labelOf({ labels }: Context, wanted: string): string | undefined {
  return labels.find(([key]) => key === wanted)?.[1];
}

export function stateOf(context: Context): string {
  return labelOf(context, "state") ?? STATES[0];
}

export function threadTitle({ name, process, tid }: Thread): string {
  return printable(`${clipped(name || process || "thread")}${tid ? ` (${tid})` : ""}`);
}

/** As on the command line, a choice is an id, or the name of all that have it. */
function threadFacet(
  key: "process" | "thread",
  threads: Thread[],
  used: Set<number>,
  identify: (thread: Thread) => [id: number, name: string],
): Facet {
  const lastNames = new Map<number, string>();
  const idsOfName = new Map<string, Set<number>>();
  for (const [id, name] of threads.filter((_, i) => used.has(i)).map(identify)) {
    if (id) lastNames.set(id, name);
    if (name) entry(idsOfName, name, () => new Set()).add(id);
  }
  const choices = new Map<string, string>();
  for (const [name, ids] of idsOfName) {
    if (ids.has(0)) choices.set(name, name);
    else if (ids.size > 1) choices.set(name, `${name} (all ${count(ids.size)})`);
  }
  for (const [id, name] of lastNames) choices.set(`${id}`, `${name} (${id})`);
  const keeps = ({ thread }: Context, choice: string) =>
    identify(threads[thread]).some((part) => `${part}` === choice);
  return { key, title: key, choices, isOfThreads: true, keeps };
}

/** Those that tell any samples apart. */
export function findFacets(contexts: Context[], threads: Thread[]): Facet[] {
  const used = new Set(contexts.map(({ thread }) => thread));
  const keys = new Set(["state", ...contexts.flatMap(({ labels }) => labels.map(([key]) => key))]);
  const ofLabels = [...keys].flatMap((key): Facet[] => {
    const read = key === "state" ? stateOf : (context: Context) => labelOf(context, key);
    const values = new Set(contexts.map(read));
    if (values.size < 2) return [];
    const texts = [...values].flatMap((value) => value || []).sort();
    return [
      {
        key: key === "state" ? key : `label.${key}`,
        title: key,
        choices: new Map(texts.map((text) => [text, text])),
        isOfThreads: false,
        keeps: (context, choice) => read(context) === choice,
      },
    ];
  });
  const ofThreads = [
    threadFacet("process", threads, used, ({ pid, process }) => [pid, process]),
    threadFacet("thread", threads, used, ({ tid, name }) => [tid, name]),
  ];
  return [...ofThreads.filter(({ choices }) => choices.size > 1), ...ofLabels];
}
