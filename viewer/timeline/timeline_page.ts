// Counters, GPUs and threads on one axis, which is the selected range. The canvas is as big as its
// window, and draws only the lanes that are scrolled into it.

import { onResize, prepare, themeColour } from "../canvas";
import { type Child, element, fill, span, swatch } from "../dom";
import { moment, ticks } from "../format";
import { Cache, greatest } from "../model/cache";
import { STATES, stateOf } from "../model/facets";
import { moveRange, type Page, rangeSettings, type Scene, type Surroundings } from "../scene";
import { drawAxis } from "../strip";
import { nameCell } from "../table";
import { counterLanes } from "./counter_lanes";
import { deviceLanes } from "./item_lanes";
import { type Hit, type Lane, Painter } from "./painter";
import { type Description, describe } from "./picks";
import { ThreadLanes } from "./thread_lanes";

const AXIS = 20;
const LEAST_DRAG = 3;
/** How far from a thin box the pointer may be. */
const REACH = 2;
const MAX_LISTED_FRAMES = 500;

export class TimelinePage implements Page {
  private readonly axis = element("canvas");
  private readonly canvas = element("canvas");
  private readonly titles = element("div", { id: "lanes" });
  private readonly plot = element("div", { className: "lane-plot" }, this.canvas);
  readonly focus = element(
    "div",
    {
      id: "timeline",
      tabIndex: 0,
      role: "application",
      ariaLabel: "Timeline. Arrow keys select, Enter zooms to the selection, W, A, S and D move.",
    },
    this.titles,
    this.plot,
  );
  private readonly picked = element("section", {
    id: "picked",
    className: "panel",
    ariaLive: "polite",
  });
  readonly element: HTMLElement;

  private readonly groups = new Cache<{ devices: Lane[]; threads: ThreadLanes }>();
  private readonly laidOut = new Cache<void>();
  private readonly selected = new Cache<Description | undefined>();
  private readonly pointed = new Cache<Description | undefined>();
  private readonly listed = new Cache<void>();
  private scene!: Scene;
  private lanes: Lane[] = [];
  private height = 0;
  private hits: Hit[] = [];
  /** Where the selection was made, since one pick may be drawn in several lanes. */
  private pickedY?: number;

  constructor({ profile }: Surroundings) {
    const present = new Set(profile.contexts.map(stateOf));
    const legend = STATES.filter((state) => present.has(state)).map((state) =>
      span("", span(`swatch ${state}`), state),
    );
    const hint = "Click to select · drag to move · Ctrl+wheel or W and S to zoom";
    this.element = element(
      "div",
      { className: "page timeline-page" },
      element(
        "section",
        { className: "panel" },
        element("div", { className: "axis" }, this.axis),
        this.focus,
        element("footer", {}, span("legend", ...legend), span("spacer"), span("hint", hint)),
      ),
      this.picked,
    );
    this.focus.onscroll = () => this.draw();
    this.focus.onkeydown = (event) => this.onKey(event);
    this.canvas.onpointerdown = (event) => this.drag(event);
    this.canvas.onmousemove = (event) => this.point(event);
    this.canvas.onmouseleave = () => this.scene.tooltip.hide();
    this.canvas.ondblclick = () => this.zoomToSelection();
    this.canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    onResize(this.focus, () => this.draw());
  }

  private get selection(): Description | undefined {
    const pick = this.scene.view.get("pick");
    return this.selected.get([pick], () => describe(this.scene.profile, pick));
  }

  show(scene: Scene): void {
    this.scene = scene;
    const { view, selection } = scene;
    this.laidOut.get([selection.kept, view.get("toggled")], () => this.layOut());
    this.listed.get([this.selection, scene.dark], () => fill(this.picked, this.details()));
    this.picked.hidden = !this.selection;
    this.draw();
  }

  private layOut(): void {
    const { profile, view, selection } = this.scene;
    const { kept } = selection;
    const { devices, threads } = this.groups.get([kept], () => ({
      devices: (profile.report.gpu?.devices ?? []).flatMap((each) =>
        deviceLanes(profile, each, kept),
      ),
      threads: new ThreadLanes(profile, kept),
    }));
    this.lanes = [...counterLanes(profile, kept, view), ...devices, ...threads.lanes(view)];
    this.height = this.lanes.reduce((sum, lane) => sum + lane.height, 0);
    this.plot.style.height = `${this.height}px`;
    const focused = this.titles.querySelector<HTMLButtonElement>(":focus")?.value;
    this.titles.replaceChildren();
    for (const { title, isInner, toggle, height } of this.lanes) {
      const text = toggle
        ? element("button", { value: toggle.id, ariaExpanded: `${toggle.isOpen}` }, title)
        : span("", title);
      text.onclick = () => toggle && view.toggle("toggled", toggle.id);
      const row = element("div", { className: isInner ? "inner" : "group", title }, text);
      row.style.height = `${height}px`;
      this.titles.append(row);
      if (toggle && toggle.id === focused) text.focus({ preventScroll: true });
    }
  }

  private draw(): void {
    const { clientHeight, scrollTop } = this.focus;
    const width = this.plot.clientWidth;
    if (!width) return;
    const height = Math.min(clientHeight, this.height);
    const picks = [this.scene.view.get("pick"), this.selection?.related ?? ""];
    const painter = new Painter(
      prepare(this.canvas, width, height),
      this.scene,
      width,
      height,
      picks,
    );
    const { pen, range } = painter;
    drawAxis(prepare(this.axis, width, AXIS), range, width, 0);
    const [wash, line] = ["wash", "line"].map(themeColour);
    pen.fillStyle = wash;
    for (const time of ticks(range.from, range.to, width / 110).times)
      pen.fillRect(Math.floor(painter.x(time)), 0, 1, height);
    let y = -Math.round(scrollTop);
    for (const lane of this.lanes) {
      if (y + lane.height > 0 && y < height) {
        pen.fillStyle = line;
        if (!lane.isInner) pen.fillRect(0, y, width, 1);
        lane.draw(painter, y);
      }
      y += lane.height;
    }
    this.hits = painter.hits;
    this.drawSelection(painter);
  }

  /** Outlines it and what belongs with it, and joins a command to its call. */
  private drawSelection({ pen, ink }: Painter): void {
    const pick = this.scene.view.get("pick");
    const related = this.selection?.related;
    pen.strokeStyle = ink;
    pen.lineWidth = 1.5;
    for (const hit of this.hits)
      if (hit.pick === pick || hit.pick === related)
        pen.strokeRect(hit.x, hit.y, hit.width, hit.height);
    const [own, call] = [pick, related].map((wanted) =>
      this.hits.find((hit) => hit.pick === wanted),
    );
    if (!own || !call || !pick.startsWith("commands")) return;
    const [top, bottom] = [own.y + own.height, call.y];
    pen.beginPath();
    pen.moveTo(call.x, bottom);
    pen.bezierCurveTo(call.x, (top + bottom) / 2, own.x, (top + bottom) / 2, own.x, top);
    pen.stroke();
  }

  private details(): Child[] {
    const { selection } = this;
    if (!selection) return [];
    const { profile, view, dark } = this.scene;
    const { names } = profile;
    const { title, rows, stack } = selection;
    const frames = (stack?.names ?? []).filter((name) => !name || names.isFunction(name));
    const frame = (name: number) => {
      const text = names.text(name);
      const onclick = () => view.set({ page: "", function: text, zoom: "" });
      const mark = swatch(names.fill(name, dark), names.kind(name).hatched);
      const cell = nameCell(names.labels, text, onclick, names.place(name));
      return element("li", { className: "name" }, mark, ...cell);
    };
    const line = ([key, text]: string[]) =>
      element("tr", {}, element("th", {}, key), element("td", {}, text));
    return [
      element(
        "nav",
        {},
        element("h2", { title }, names.labels.brief(title)),
        element("button", { className: "link", onclick: () => this.zoomToSelection() }, "Zoom"),
        element("button", { className: "link", onclick: () => view.set({ pick: "" }) }, "Close"),
      ),
      element(
        "div",
        { className: "body" },
        element("table", {}, ...rows.map(line)),
        frames.length > 0 &&
          element(
            "div",
            {},
            element("h3", {}, stack?.title),
            element("ol", {}, ...frames.slice(0, MAX_LISTED_FRAMES).map(frame)),
          ),
      ),
    ];
  }

  private hitAt(x: number, y: number): Hit | undefined {
    const distance = (hit: Hit) => Math.max(hit.x - x, x - hit.x - hit.width, 0);
    const near = this.hits.filter(
      (hit) => y >= hit.y && y <= hit.y + hit.height && distance(hit) <= REACH,
    );
    return greatest(near, (hit) => -distance(hit));
  }

  private point({ offsetX, offsetY, clientX, clientY, buttons }: MouseEvent): void {
    const { profile, tooltip, selection } = this.scene;
    const pick = buttons ? undefined : this.hitAt(offsetX, offsetY)?.pick;
    const about = pick && this.pointed.get([pick], () => describe(profile, pick));
    this.canvas.style.cursor = about ? "pointer" : "";
    let bottom = -this.focus.scrollTop;
    const lane = this.lanes.find(({ height }) => {
      bottom += height;
      return bottom > offsetY;
    });
    const { from, to } = selection.shown;
    const pixel = (to - from) / this.plot.clientWidth;
    const rows = about ? about.rows : (lane?.read?.(from + offsetX * pixel) ?? []);
    if (!rows.length) tooltip.hide();
    else
      tooltip.show(
        clientX,
        clientY,
        about ? about.title : moment(from + offsetX * pixel, pixel),
        rows,
        null,
      );
  }

  private pick(hit: Hit | undefined, gesture = ""): void {
    this.scene.tooltip.hide();
    this.pickedY = hit && hit.y + this.focus.scrollTop;
    this.scene.view.set({ pick: hit?.pick ?? "" }, gesture);
  }

  private zoomToSelection(): void {
    const { profile, view } = this.scene;
    if (!this.selection) return;
    const { range, related } = this.selection;
    const from = Math.min(
      range.from,
      (related && describe(profile, related)?.range.from) || Infinity,
    );
    const margin = Math.max((range.to - from) / 4, 500);
    view.set(rangeSettings({ from: from - margin, to: range.to + margin }, profile.duration));
  }

  private drag(down: PointerEvent): void {
    if (down.button) return;
    const { canvas } = this;
    const hit = this.hitAt(down.offsetX, down.offsetY);
    let lastX: number | undefined;
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = ({ clientX }) => {
      if (lastX === undefined && Math.abs(clientX - down.clientX) < LEAST_DRAG) return;
      moveRange(this.scene, 1, 0, ((lastX ?? down.clientX) - clientX) / this.plot.clientWidth);
      lastX = clientX;
    };
    canvas.onlostpointercapture = () => {
      canvas.onpointermove = null;
      this.scene.view.endGesture();
    };
    canvas.onclick = () => lastX === undefined && this.pick(hit);
  }

  private onWheel(event: WheelEvent): void {
    const { deltaX, deltaY, ctrlKey, metaKey, offsetX } = event;
    const width = this.plot.clientWidth;
    const zooms = ctrlKey || metaKey;
    if (!zooms && Math.abs(deltaX) <= Math.abs(deltaY)) return;
    event.preventDefault();
    // A pinch sends many small steps, and a wheel few large ones.
    const scale = zooms ? Math.exp(Math.min(Math.max(deltaY, -40), 40) / 100) : 1;
    moveRange(this.scene, scale, offsetX / width, zooms ? 0 : deltaX / width);
  }

  private onKey(event: KeyboardEvent): void {
    if (event.target !== this.focus || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter") this.zoomToSelection();
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[
      event.key
    ];
    if (!step) return;
    const { scrollTop, clientHeight } = this.focus;
    const own = this.hits.filter((hit) => hit.pick === this.scene.view.get("pick"));
    const from = own.find((hit) => hit.y + scrollTop === this.pickedY) ?? own[0];
    const next = from ? neighbour(this.hits, from, step[0], step[1]) : this.hits[0];
    // Without one, the key scrolls more lanes into view.
    if (!next) return;
    event.preventDefault();
    this.focus.scrollTop += Math.min(next.y - 40, 0) + Math.max(next.y + 60 - clientHeight, 0);
    this.pick({ ...next, y: next.y + scrollTop - this.focus.scrollTop }, "arrows");
  }
}

function neighbour(hits: Hit[], from: Hit, across: number, down: number): Hit | undefined {
  const middle = from.x + from.width / 2;
  const beyond = hits.filter((hit) =>
    down
      ? (hit.y - from.y) * down > 0 && hit.pick !== from.pick
      : hit.y === from.y && (hit.x - from.x) * across > 0,
  );
  const aside = (hit: Hit) => Math.max(hit.x - middle, middle - hit.x - hit.width, 0);
  return greatest(beyond, (hit) => -(Math.abs(hit.y - from.y) * 1e5 + aside(hit)));
}
