// Makes the frames of the flame graph that the view asks for.

import { Cache } from "../model/cache";
import { CallerFrame, type Frame, NodeFrame, type Source, type Width } from "../model/frames";
import type { Profile } from "../model/profile";
import { byName, folded, under } from "../model/shapes";
import { type Reshaping, Sums, Tree } from "../model/tree";
import type { Scene } from "../scene";

export const GRAPHS = ["", "inverted", "callers", "callees"] as const;
export type GraphKind = (typeof GRAPHS)[number];

const WIDTHS = new Map<string, Width>([
  ["before", ({ base }) => base],
  ["after", ({ own }) => own],
]);
const BOTH: Width = ({ base, own }) => base + own;

function changed(source: Source, change: (sums: Sums) => Sums): Source {
  return { own: change(source.own), base: source.base && change(source.base), width: source.width };
}

/** A thinned tree has lost its leaves, so the page has an inverted one of its own. */
function readyInverted(
  { report, names }: Profile,
  value: number,
  width: Width,
): Source | undefined {
  const columns = report.inverted_tree?.self;
  if (!report.inverted_tree || !columns) return undefined;
  const tree = Tree.unpack(report.inverted_tree);
  const sums = (column: number) => new Sums(tree, Float64Array.from(columns[column]));
  const { values } = report;
  const signedBefore = values.slice(0, value).filter(({ is_signed }) => is_signed).length;
  const base = values[value].is_signed ? sums(values.length + signedBefore) : undefined;
  const source = { own: sums(value), base, width };
  const naming = names.areShared && byName(tree, names);
  return naming ? changed(source, (each) => naming.carry(each)) : source;
}

export class Graphs {
  private readonly folding = new Cache<Reshaping>();
  private readonly cutting = new Cache<Reshaping>();
  private readonly roots = new Cache<Frame>();

  /** `name` is the function whose callers or callees are wanted. */
  root({ profile, view, value, selection }: Scene, kind: GraphKind, name: number): Frame {
    const [recursion, libraries] = ["recursion", "libraries"].map((item) => view.has("fold", item));
    const { own, base } = profile.amounts(value, selection);
    const width = (base && WIDTHS.get(view.get("width"))) || BOTH;
    const subject = kind === "callers" || kind === "callees" ? name : undefined;
    return this.roots.get([own, width, recursion, libraries, kind, subject], () => {
      let source: Source = { own, base, width };
      if (kind === "callers")
        source = changed(source, (sums) => sums.upTo((each) => each === name));
      if (kind === "callees") {
        const cut = this.cutting.get([name], () => under(profile.tree, name));
        source = changed(source, (sums) => cut.carry(sums));
      }
      if (recursion || libraries) {
        const { tree } = source.own;
        const fold = this.folding.get([tree, recursion, libraries], () =>
          folded(tree, profile.names, recursion, libraries),
        );
        source = changed(source, (sums) => fold.carry(sums));
      } else if (kind === "inverted" && selection.isWhole) {
        const ready = readyInverted(profile, value, width);
        if (ready) return new NodeFrame(ready);
      }
      return kind === "inverted" || kind === "callers"
        ? CallerFrame.root(source)
        : new NodeFrame(source);
    });
  }
}

/** The names that lead to a frame, for the URL. So a zoom outlasts a change of value or range. */
export function pathTo(frame: Frame): string {
  const names = [];
  for (let each = frame; each.parent; each = each.parent) names.push(each.name.toString(36));
  return names.reverse().join(".");
}

/** As far as the path leads. */
export function frameAt(root: Frame, path: string): Frame {
  let frame = root;
  for (const step of path ? path.split(".") : []) {
    const child = frame.children.find(({ name }) => name === Number.parseInt(step, 36));
    if (!child) break;
    frame = child;
  }
  return frame;
}
