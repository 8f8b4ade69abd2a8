// What src/export/metrics_json.c writes.

/** A number that cannot be had is null. */
export interface Metric {
  name: string;
  unit: string;
  description: string;
  groups: string[];
  state: "available" | "undefined" | "unavailable";
  mean: number | null;
  min: number | null;
  max: number | null;
  overall: number | null;
  note: string;
  /** By interval. Absent if none has a value. */
  series?: (number | null)[];
}

/** Start and end, in seconds. */
export type Interval = [number, number];

/** Of the whole target, or of one CPU or socket. */
export interface MetricPart {
  number?: number;
  /** If it is null, so are the ends of the intervals. */
  seconds: number | null;
  intervals: Interval[];
  metrics: Metric[];
}

export type Metrics = {
  title: string;
  facts: Record<string, string | undefined>;
  warnings: string[];
} & (MetricPart | { per: string; parts: MetricPart[] });
