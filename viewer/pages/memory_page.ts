// Memory over time, and who holds it.

import { Chart } from "../chart";
import { type Child, element, fill, panel, span } from "../dom";
import { amount, moment } from "../format";
import type { Interval } from "../metric_data";
import { activity, highest, liveHeap, residentSize } from "../model/activity";
import { allocators } from "../model/allocators";
import { Cache } from "../model/cache";
import type { FunctionRow, Profile, Selection } from "../model/profile";
import type { Page, Scene } from "../scene";
import { shareColumn, Table } from "../table";
import type { Settings } from "../view";
import { functionColumn } from "./function_panels";

const LEVEL_STEPS = 400;
const RATE_STEPS = 80;
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

export class MemoryPage implements Page {
  readonly element = element("div", { className: "page scrolls memory-page" });
  private readonly drawn = new Cache<void>();

  static hasData(profile: Profile): boolean {
    const { values } = profile.report;
    const allocated = values[profile.value("alloc-size")]?.total ?? 0;
    return profile.duration > 0 && (allocated > 0 || profile.resident.length > 0);
  }

  show(scene: Scene): void {
    this.drawn.get([scene.selection, scene.dark], () => this.draw(scene));
  }

  private draw(scene: Scene): void {
    const { profile, selection } = scene;
    const { kept, shown, range } = selection;
    const [live, allocated] = ["heap-live-size", "alloc-size"].map((name) => profile.value(name));
    const perSecond = (RATE_STEPS * 1e9) / (shown.to - shown.from);
    const peak = profile.report.heap_peak;
    const hasPeak = peak && peak.time >= range.from && peak.time < range.to;
    const exact = hasPeak && kept.isAll ? peak : undefined;
    const charts = [
      live >= 0 &&
        chart(
          scene,
          "heap",
          "Live heap",
          liveHeap(profile, live, kept, shown, LEVEL_STEPS),
          "",
          exact,
        ),
      profile.resident.length > 0 &&
        chart(scene, "resident", "Resident size", residentSize(profile, kept, shown, LEVEL_STEPS)),
      allocated >= 0 &&
        chart(
          scene,
          "rate",
          "Allocation rate",
          activity(profile, allocated, kept, shown, RATE_STEPS)[0].map(
            (bytes) => bytes * perSecond,
          ),
          "/s",
        ),
    ];
    const toPeak = hasPeak && { from: -Infinity, to: peak.time + 1 };
    const tables = [
      live >= 0 &&
        toPeak &&
        holders(scene, "at-peak", "Live at the peak", live, profile.selectionOf(toPeak, kept), {
          from: "",
          to: `${toPeak.to}`,
        }),
      live >= 0 &&
        holders(
          scene,
          "leaks",
          selection.isNarrowed ? "Left behind by this range" : "Never freed",
          live,
          selection,
        ),
      allocated >= 0 && holders(scene, "allocated", "Allocated", allocated, selection),
    ];
    fill(this.element, [
      element("div", { className: "across" }, ...charts),
      element("div", { className: "across" }, ...tables),
    ]);
  }
}

function chart(
  { selection, tooltip }: Scene,
  id: string,
  title: string,
  sizes: Float64Array,
  suffix = "",
  peak?: { bytes: number; time: number },
): HTMLElement {
  const { from, to } = selection.shown;
  const step = (to - from) / sizes.length;
  const intervals = Array.from(
    sizes,
    (_, i): Interval => [(from + i * step) / 1e9, (from + (i + 1) * step) / 1e9],
  );
  const most = highest(sizes);
  const scale = Math.min(Math.floor(Math.log2(Math.max(most, 1)) / 10), UNITS.length - 1);
  const series = Array.from(sizes, (size) => Math.max(size, 0) / 1024 ** scale);
  const made: Chart = new Chart(title, intervals, [series], (at) => {
    made.mark(at?.index);
    if (!at) return tooltip.hide();
    const size = amount(Math.round(sizes[at.index]), "bytes") + suffix;
    tooltip.show(at.x, at.y, moment(from + at.index * step, step), [[title, size]], null);
  });
  const when = peak?.time ?? from + sizes.indexOf(most) * step;
  const top = span("overall", amount(Math.round(peak?.bytes ?? most), "bytes") + suffix);
  return element(
    "section",
    { id, className: "panel card wide" },
    element("h2", {}, title, span("quiet", ` in ${UNITS[scale]}${suffix}`)),
    element(
      "p",
      {},
      top,
      most > 0 && span("quiet", `peak at ${when ? moment(when, (to - from) / 100) : "the start"}`),
    ),
    made.element,
  );
}

/** `range` is that of `selection`, if that is not the view's. */
function holders(
  { profile, view }: Scene,
  id: string,
  title: string,
  value: number,
  selection: Selection,
  range: Settings = {},
): Child {
  const total = profile.amounts(value, selection).net.total[0];
  const { name, unit } = profile.report.values[value];
  const show = (row: FunctionRow) =>
    view.set({ page: "", value: name, graph: "callers", function: row.name, zoom: "", ...range });
  const size = shareColumn<FunctionRow>(
    "Size",
    (row) => row.self,
    () => ({ total, unit }),
  );
  const rows = allocators(profile, value, selection);
  const table = new Table([size, functionColumn(profile, "Allocated by", show)], size);
  return panel(id, title, amount(total, unit), table.show(rows, rows.length ? "" : "Nothing"));
}
