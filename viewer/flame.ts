// The flame graph, root at the top. The canvas is as big as its window, and draws only the rows that
// are scrolled into it.

import { hatch, onResize, type Pen, prepare, themeColour, writeLabel } from "./canvas";
import { element } from "./dom";
import { count } from "./format";
import { Ladder, ROW } from "./ladder";
import { type Box, Layout } from "./layout";
import type { Frame } from "./model/frames";

export interface Look {
  spellings(): string[];
  fill: string;
  hatched: boolean;
  faded: boolean;
  outlined: boolean;
}

export interface FlameOwner {
  look(frame: Frame): Look;
  /** With a place on the screen, or without a frame when nothing is pointed at. */
  onPoint(frame: Frame | undefined, x: number, y: number): void;
  /** The user asks for it; the owner answers with show(). */
  onZoom(frame: Frame): void;
}

export class FlameGraph {
  private readonly canvas = element("canvas");
  private readonly content = element("div", {}, this.canvas);
  readonly element = element(
    "div",
    {
      id: "flame",
      tabIndex: 0,
      role: "application",
      ariaLabel: "Flame graph. Arrow keys move, Enter zooms, Escape zooms out.",
    },
    this.content,
  );

  private layout?: Layout;
  private pointed?: Frame;
  private windowHeight = 0;
  private ladder = new Ladder();
  private squeezes = true;

  constructor(private readonly owner: FlameOwner) {
    const at = (event: MouseEvent) => this.frameAt(event.offsetX, event.offsetY);
    this.canvas.onmousemove = (event) => this.point(at(event), event.clientX, event.clientY);
    this.canvas.onmouseleave = () => this.point(undefined);
    this.canvas.onclick = (event) => {
      const frame = at(event);
      if (frame) owner.onZoom(frame);
    };
    this.element.onkeydown = (event) => this.onKey(event);
    this.element.onblur = () => this.point(undefined);
    this.element.onpointerenter = () => this.extend();
    this.element.onscroll = () => {
      this.extend();
      this.draw();
    };
    onResize(this.element, () => {
      const { clientWidth, clientHeight } = this.element;
      if (this.layout && (clientWidth !== this.layout.width || clientHeight !== this.windowHeight))
        this.show(this.layout.zoomed, this.squeezes);
    });
  }

  private get rows(): Box[][] {
    return this.layout?.rows ?? [];
  }

  /** Draws the graph that `frame` belongs to, zoomed to it. `squeezes` allows a thin trunk. */
  show(frame: Frame, squeezes: boolean): void {
    const { clientWidth, clientHeight, scrollTop } = this.element;
    const isNew = frame !== this.layout?.zoomed || squeezes !== this.squeezes;
    if (isNew && frame !== this.pointed) {
      this.pointed = undefined;
      this.owner.onPoint(undefined, 0, 0);
    }
    if (frame !== this.layout?.zoomed || clientWidth !== this.layout.width)
      this.layout = new Layout(frame, clientWidth);
    this.squeezes = squeezes;
    this.windowHeight = clientHeight;
    this.ladder = new Ladder(frame.depth, squeezes ? this.layout.trunk : 0);
    // The whole height is needed only once the user may scroll.
    const top = Math.max(scrollTop, this.ladder.top(frame.depth));
    this.extend(this.ladder.depthAt(top + clientHeight) + 2);
    if (isNew) this.scrollTo(frame, Math.min(12, this.rows.length - frame.depth));
    this.draw();
  }

  /** Scrolls to the widest of the wanted frames, unless one of them is in view. */
  reveal(isWanted: (frame: Frame) => boolean): void {
    if (this.layout && isWanted(this.layout.zoomed)) return;
    const boxes = this.boxes(isWanted);
    const { scrollTop, clientHeight } = this.element;
    const isInView = ({ frame, width }: Box) => {
      const y = this.ladder.top(frame.depth) - scrollTop;
      return y >= 0 && y + ROW <= clientHeight && width >= boxes[0].width / 4;
    };
    if (!boxes.length || boxes.some(isInView)) return;
    this.scrollTo(boxes[0].frame, 4);
    this.draw();
  }

  /** Points at the next of the wanted frames, from the widest on, or back. */
  step(isWanted: (frame: Frame) => boolean, by: 1 | -1): void {
    const boxes = this.boxes(isWanted);
    const index = boxes.findIndex(({ frame }) => frame === this.pointed);
    if (boxes.length)
      this.pointAt(boxes[index < 0 ? 0 : (index + by + boxes.length) % boxes.length]);
  }

  /** The widest first. */
  private boxes(isWanted: (frame: Frame) => boolean): Box[] {
    this.extend();
    const boxes = this.rows.slice(this.layout?.zoomed.depth).flat();
    return boxes.filter(({ frame }) => isWanted(frame)).sort((a, b) => b.width - a.width);
  }

  /** Lays out this many rows, or all, and makes room to scroll to them. */
  private extend(count?: number): void {
    this.layout?.extend(count);
    this.content.style.height = `${this.ladder.top(this.rows.length)}px`;
  }

  private draw(): void {
    if (!this.layout) return;
    const { ladder } = this;
    const { rows, crowds, width } = this.layout;
    const { clientHeight, scrollTop } = this.element;
    const height = Math.min(clientHeight, ladder.top(rows.length));
    const pen = prepare(this.canvas, width, height);
    const ink = themeColour("ink");
    const end = Math.min(rows.length, ladder.depthAt(scrollTop + height) + 1);
    for (let depth = ladder.depthAt(Math.max(scrollTop, 0)); depth < end; depth++) {
      const y = Math.round(ladder.top(depth) - scrollTop);
      const room = ladder.top(depth + 1) - ladder.top(depth);
      const tall = room > 2 ? room - 1 : room;
      if (!tall) continue;
      pen.globalAlpha = 0.12;
      pen.fillStyle = ink;
      for (const crowd of crowds[depth] ?? []) pen.fillRect(crowd.x, y, crowd.width, tall);
      pen.globalAlpha = 1;
      for (const box of rows[depth]) this.drawBox(pen, box, y, tall, ink);
    }
    if (ladder.thin.count) this.drawThinCount(pen, ink);
  }

  private drawThinCount(pen: Pen, ink: string): void {
    const { first, count: frames, height } = this.ladder.thin;
    const text = `${count(frames)} frames; F shows them`;
    const y = Math.round(first * ROW + height / 2 - this.element.scrollTop);
    pen.fillStyle = themeColour("panel");
    pen.beginPath();
    pen.roundRect(4, y - 9, pen.measureText(text).width + 16, 17, 8);
    pen.fill();
    pen.fillStyle = ink;
    pen.fillText(text, 12, y);
  }

  private drawBox(pen: Pen, box: Box, y: number, height: number, ink: string): void {
    const look = this.owner.look(box.frame);
    // Whole pixels are sharper, and faster to fill.
    const x = Math.round(box.x);
    const width = Math.round(box.x + box.width) - x - (box.width > 3 ? 1 : 0);
    const isAncestor = box.frame.depth < (this.layout?.zoomed.depth ?? 0);
    if (look.faded || isAncestor) pen.globalAlpha = look.faded ? 0.25 : 0.5;
    pen.fillStyle = look.fill;
    pen.fillRect(x, y, width, height);
    if (look.hatched && width > 8) hatch(pen, x, y, width, height);
    if (look.faded || isAncestor) pen.globalAlpha = 0.65;
    if (height > ROW / 2) writeLabel(pen, look.spellings, x, y + ROW / 2, width, ink);
    if (look.faded || isAncestor) pen.globalAlpha = 1;
    if (box.frame === this.pointed || look.outlined) {
      pen.strokeStyle = ink;
      pen.strokeRect(x + 0.5, y + 0.5, Math.max(width - 1, 0), height - 1);
    }
  }

  private frameAt(x: number, y: number): Frame | undefined {
    const row = this.rows[this.ladder.depthAt(y + this.element.scrollTop)];
    return row?.find((box) => x >= Math.round(box.x) && x < Math.round(box.x + box.width))?.frame;
  }

  private point(frame: Frame | undefined, x = 0, y = 0): void {
    this.owner.onPoint(frame, x, y);
    this.canvas.style.cursor = frame ? "pointer" : "";
    if (frame === this.pointed) return;
    this.pointed = frame;
    this.draw();
  }

  /** Brings into view the frame's row and those after it, `rows` in all. */
  private scrollTo(frame: Frame, rows: number): void {
    const top = this.ladder.top(frame.depth);
    const least = this.ladder.top(frame.depth + rows) - this.element.clientHeight;
    this.element.scrollTop = Math.min(top, Math.max(this.element.scrollTop, least));
  }

  private onKey(event: KeyboardEvent): void {
    const from = this.pointed ?? this.layout?.zoomed;
    if (!from || event.altKey || event.ctrlKey || event.metaKey) return;
    this.extend();
    const row = this.rows[from.depth] ?? [];
    const index = row.findIndex((box) => box.frame === from);
    const targets: Partial<Record<string, Box>> = {
      ArrowLeft: row[index - 1],
      ArrowRight: row[index + 1],
      ArrowUp: this.rows[from.depth - 1]?.find((box) => box.frame === from.parent),
      ArrowDown: this.rows[from.depth + 1]?.find((box) => box.frame.parent === from),
    };
    if (event.key === "Enter") this.owner.onZoom(from);
    if (!(event.key in targets)) return;
    event.preventDefault();
    const box = targets[event.key];
    if (box) this.pointAt(box);
  }

  private pointAt({ frame, x }: Box): void {
    this.scrollTo(frame, 1);
    const { left, top } = this.element.getBoundingClientRect();
    const y = this.ladder.top(frame.depth) + ROW / 2 - this.element.scrollTop;
    this.point(frame, left + x, top + y);
  }
}
