// A few sentences on the whole run. Each is computed from the data, and leads to its evidence.

import { KINDS } from "./colours";
import { amount, growth, printable, roughShare, rounded, signedAmount } from "./format";
import { isLiveHeap } from "./model/activity";
import { allocators } from "./model/allocators";
import { greatest } from "./model/cache";
import type { Profile } from "./model/profile";
import type { Settings } from "./view";

/** Its parts are plain text and names by turns. */
export interface Finding {
  parts: string[];
  evidence: Settings;
  /** It only fills a place that no other finding wants. */
  isMinor?: boolean;
}

const MOST_FINDINGS = 3;
/** With fewer, shares are mostly chance. */
const ENOUGH_SAMPLES = 20;

/** A tag for the text of a finding, in which every `{ name }` is set apart. */
function says(texts: TemplateStringsArray, ...inserts: (string | { name: string })[]): string[] {
  const parts = [texts[0]];
  for (const [i, insert] of inserts.entries()) {
    if (typeof insert === "string") parts[parts.length - 1] += insert + texts[i + 1];
    else parts.push(insert.name, texts[i + 1]);
  }
  return parts;
}

function changes({ report }: Profile): Finding[] {
  const { comparison, values } = report;
  if (!comparison?.functions.length) return [];
  const significant = comparison.functions.filter((change) => change.significant);
  if (!significant.length)
    return [{ parts: says`No function changed by more than the noise.`, evidence: {} }];
  return significant.slice(0, MOST_FINDINGS).map((change) => {
    const { before, after } = change.self.significant ? change.self : change.total;
    const ratio = after ? growth(before, after) : "";
    const size = signedAmount(after - before, values[0].unit) + (ratio && ` (${ratio})`);
    const where = change.self.significant ? "in its own code" : "with what it calls";
    return {
      parts: says`${change} ${change.status}: ${size} ${where}.`,
      evidence: { function: change.name },
    };
  });
}

function gpu({ report, names }: Profile): Finding[] {
  const { devices = [], causes = [], commands = [] } = report.gpu ?? {};
  const findings: Finding[] = [];
  const device = greatest(devices, ({ span, busy }) => span - busy);
  if (device && device.span - device.busy >= 0.2 * device.span && causes.length) {
    const subject = devices.length > 1 ? `GPU ${device.number}` : "The GPU";
    const idle = roughShare(device.span - device.busy, device.span);
    const all = causes.reduce((sum, { total }) => sum + total, 0);
    const name = names.text(causes[0].site);
    const extent =
      causes[0].total > all / 2 ? "mostly" : `${roughShare(causes[0].total, all)} of that`;
    findings.push({
      parts: says`${subject} was idle ${idle} of the time, ${extent} under ${{ name }}.`,
      evidence: { value: "gpu-idle-time", function: name },
    });
  }
  const work = commands.filter(({ does_work, total }) => does_work && total);
  if (work.length > 1) {
    const part = roughShare(
      work[0].total,
      work.reduce((sum, { total }) => sum + total, 0),
    );
    const name = printable(work[0].name);
    findings.push({
      parts: says`${{ name }} takes ${part} of the time on the GPU.`,
      evidence: { page: "gpu" },
    });
  }
  return findings;
}

/** A metric, the percentage from which it is worth a word, and that word. */
const ALARMS: [string, number, (percent: string) => string][] = [
  [
    "throttled_periods",
    5,
    (n) => `The cgroup was throttled in ${n} of its periods: it used up its CPU quota.`,
  ],
  ["host_steal", 10, (n) => `The hypervisor took ${n} of this machine's CPU time for others.`],
  ["memory_pressure", 10, (n) => `Tasks were stalled on memory ${n} of the time.`],
  ["io_pressure", 20, (n) => `Tasks were stalled on I/O ${n} of the time.`],
  [
    "backend_bound",
    50,
    (n) => `${n} of the pipeline's slots were stalled on data or on execution units.`,
  ],
  ["frontend_bound", 30, (n) => `${n} of the pipeline's slots were waiting for instructions.`],
  ["bad_speculation", 20, (n) => `${n} of the pipeline's slots went to work that was thrown away.`],
];

function alarms({ report }: Profile): Finding[] {
  return ALARMS.flatMap(([name, least, sentence]) => {
    const overall = report.metrics?.metrics.find((metric) => metric.name === name)?.overall ?? 0;
    const evidence = { page: "metrics", search: name };
    return overall >= least
      ? [{ parts: [sentence(`${rounded(Math.round(overall))}%`)], evidence }]
      : [];
  });
}

function waits({ report, names }: Profile): Finding[] {
  if (!report.waits) return [];
  const { total, runnable, running, blocked, longest } = report.waits;
  const findings: Finding[] = [];
  // The threads of a GPU runtime sleep by design.
  if (longest && blocked >= 0.3 * total && !report.gpu) {
    const name = names.text(longest.site);
    findings.push({
      parts: says`Threads were blocked ${roughShare(blocked, total)} of their time, ${roughShare(longest.total, blocked)} of that in ${{ name }}.`,
      evidence: { value: "wall-time", state: "blocked", function: name },
    });
  }
  if (runnable >= 0.05 * total && runnable >= 0.25 * (runnable + running))
    findings.push({
      parts: says`Threads waited for a CPU ${roughShare(runnable, runnable + running)} of their unblocked time.`,
      evidence: { page: "timeline", value: "wall-time", state: "runnable" },
    });
  return findings;
}

function leaks(profile: Profile): Finding[] {
  const value = profile.value("heap-live-size");
  const total = profile.report.values[value]?.total ?? 0;
  const site =
    total >= 2 ** 20 && greatest(allocators(profile, value, profile.whole), ({ self }) => self);
  if (!site) return [];
  return [
    {
      parts: says`${amount(total, "bytes")} were never freed, ${roughShare(site.self, total)} of it from ${site}.`,
      evidence: { page: "memory", value: "heap-live-size" },
    },
  ];
}

function hottest(profile: Profile): Finding[] {
  const { names, report } = profile;
  const { name: value, total, is_signed } = report.values[report.first_value];
  const samples = report.runs[0].quality.samples ?? Infinity;
  if (is_signed || total <= 0 || samples < ENOUGH_SAMPLES || isLiveHeap(value)) return [];
  const all = profile.functions(report.first_value, profile.whole);
  const rows = all.filter(({ id }) => !names.kind(id).hatched);
  const top = greatest(rows, ({ self }) => self);
  if (!top) return [];
  const what = printable(value);
  const part = (amount: number) => roughShare(amount, total);
  const isFlat = top.self < 0.05 * total;
  const findings: Finding[] = [
    isFlat
      ? {
          parts: says`The profile is flat: no function has over ${`${Math.ceil((100 * top.self) / total)}%`} of ${what} in its own code.`,
          evidence: { graph: "inverted" },
        }
      : {
          parts: says`${top} has ${part(top.self)} of ${what} in its own code.`,
          evidence: { graph: "callers", function: top.name },
        },
  ];
  const branch = greatest(
    rows.filter((row) => row.total >= total / 4 && row !== top),
    (row) => -row.total,
  );
  if (branch && branch.total < 0.9 * total && branch.total !== top.total)
    findings.push({
      parts: says`${branch} has ${part(branch.total)} of ${what}, with what it calls.`,
      evidence: { graph: "callees", function: branch.name },
      isMinor: true,
    });
  const kernel = rows.reduce(
    (sum, row) => sum + (names.kind(row.id) === KINDS.kernel ? row.self : 0),
    0,
  );
  if (kernel >= 0.25 * total)
    findings.splice(1, 0, {
      parts: says`The kernel has ${part(kernel)} of ${what}.`,
      evidence: { search: "_[k]" },
    });
  return findings;
}

/** Each source gets its first say before any has a second. */
export function findings(profile: Profile): Finding[] {
  const lists = [changes, gpu, alarms, hottest, waits, leaks].map((source) => source(profile));
  const ranked = lists.flatMap((list) => list.map((finding, rank) => ({ finding, rank })));
  ranked.sort(
    (a, b) => Number(a.finding.isMinor ?? 0) - Number(b.finding.isMinor ?? 0) || a.rank - b.rank,
  );
  return ranked.slice(0, MOST_FINDINGS).map(({ finding }) => finding);
}
