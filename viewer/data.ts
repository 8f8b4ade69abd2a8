// What src/report/report.c writes into the page.

/** A figure that the input lacks is null. */
export interface Run {
  facts: Partial<Record<string, string>>;
  duration_ns: number | null;
  started_ns: number | null;
  quality: Record<
    | "samples"
    | "rate_hz"
    | "complete_stacks"
    | "unnamed_frames"
    | "lost_samples"
    | "unsampled_cpu_ns",
    number | null
  >;
  warnings: string[];
}

export interface Value {
  name: string;
  unit: string;
  total: number;
  /** Of the trees. With a base, the value is a change from that column to `column`. */
  column: number;
  base_column?: number;
  /** Exact, however the trees were thinned. A comparison lists its own. */
  functions?: [name: number, self: number, total: number][];
  function_count?: number;
}

/** Node 0 is the root, and is in neither of the first two arrays. */
export interface PackedTree {
  parent_steps: number[];
  names: number[];
  /** By column, pairs: how many nodes further, and the amount there. */
  self: number[][];
  omitted: number[][];
  /** The share below which frames were left out, or 0. */
  thinned_below: number;
}

export interface Change {
  before: number;
  after: number;
  change: number;
  excess: number;
  significant: boolean;
  detectable: number | null;
}

export interface FunctionChange {
  name: string;
  status: "grew" | "shrank" | "appeared" | "vanished" | "same";
  significant: boolean;
  self: Change;
  total: Change;
}

/** As `stackheat diff --json` prints it. */
export interface Comparison {
  before: { input: string; total: number };
  after: { input: string; total: number };
  normalized: boolean;
  drift: number | null;
  total: Change;
  function_count: number;
  significant_count: number;
  functions: FunctionChange[];
}

export interface Report {
  title: string;
  /** One, or in a comparison the run before and the run after. */
  runs: Run[];
  comparison?: Comparison;
  values: Value[];
  first_value: number;
  tree: PackedTree;
  /** Present if `tree` is thinned. */
  inverted_tree?: PackedTree;
  /** These three are by the number of a name. */
  names: string[];
  kinds?: string[];
  places?: string[];
}

export async function unpack<Data>(base64: string): Promise<Data> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(json).json();
}
