// The flame graph, root at the top. The canvas is as big as its window, and draws only the rows that
// are scrolled into it.

import { hatch, onResize, type Pen, prepare, themeColour, writeLabel } from "./canvas";
import { element } from "./dom";
import { count } from "./format";
import { Ladder, ROW } from "./ladder";
import type { Frame } from "./model/frames";

const MIN_WIDTH = 0.25;
/** A frame is of the trunk if it takes this much of the width. */
const TRUNK = 0.9;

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

interface Box {
  frame: Frame;
  x: number;
  width: number;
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

  private zoomed?: Frame;
  private pointed?: Frame;
  /** By depth, from left to right. */
  private rows: Box[][] = [];
  /** By depth: where frames are too narrow to draw. Left empty, that would look like self. */
  private crowds: { x: number; width: number }[][] = [];
  private width = 0;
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
    this.element.onscroll = () => this.draw();
    onResize(this.element, () => this.resize());
  }

  /** Draws the graph that `frame` belongs to, zoomed to it. `squeezes` allows a thin trunk. */
  show(frame: Frame, squeezes: boolean): void {
    if (frame !== this.zoomed || squeezes !== this.squeezes) {
      this.squeezes = squeezes;
      if (frame !== this.pointed) {
        this.pointed = undefined;
        this.owner.onPoint(undefined, 0, 0);
      }
      this.zoomed = frame;
      this.layOut();
      this.scrollTo(frame, Math.min(12, this.rows.length - frame.depth));
    }
    this.resize();
  }

  /** Scrolls to the widest of the wanted frames, unless one of them is in view. */
  reveal(isWanted: (frame: Frame) => boolean): void {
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
    const boxes = this.rows.slice(this.zoomed?.depth).flat();
    return boxes.filter(({ frame }) => isWanted(frame)).sort((a, b) => b.width - a.width);
  }

  private resize(): void {
    if (this.width !== this.element.clientWidth) this.layOut();
    this.draw();
  }

  private layOut(): void {
    this.width = this.element.clientWidth;
    if (!this.zoomed) return;
    this.rows = [];
    this.crowds = [];
    for (let frame: Frame | undefined = this.zoomed; frame; frame = frame.parent)
      this.rows.push([{ frame, x: 0, width: this.width }]);
    this.rows.reverse();
    const scale = this.width / this.zoomed.width;
    for (let depth = this.zoomed.depth; depth < this.rows.length; depth++) {
      const row = [];
      const crowds = [];
      for (let { frame, x } of this.rows[depth]) {
        const end = x + frame.childrenWidth * scale;
        for (const child of frame.children) {
          const width = child.width * scale;
          if (width < MIN_WIDTH) break;
          // Of those that share a pixel, the one over its middle is drawn.
          if (Math.round(x + width) > Math.round(x)) row.push({ frame: child, x, width });
          x += width;
        }
        const [left, right] = [Math.round(x), Math.round(end)];
        if (right > left) crowds.push({ x: left, width: right - left });
      }
      this.crowds[depth + 1] = crowds;
      if (row.length || crowds.length) this.rows.push(row);
    }
    const trunk = this.rows.filter(([first]) => first?.width >= TRUNK * this.width).length;
    const { depth } = this.zoomed;
    this.ladder = new Ladder(depth, this.squeezes ? trunk - depth : 0);
    this.content.style.height = `${this.ladder.top(this.rows.length)}px`;
  }

  private draw(): void {
    const { ladder, rows } = this;
    const { clientHeight, scrollTop } = this.element;
    const height = Math.min(clientHeight, ladder.top(rows.length));
    const pen = prepare(this.canvas, this.width, height);
    const ink = themeColour("ink");
    const end = Math.min(rows.length, ladder.depthAt(scrollTop + height) + 1);
    for (let depth = ladder.depthAt(Math.max(scrollTop, 0)); depth < end; depth++) {
      const y = Math.round(ladder.top(depth) - scrollTop);
      const room = ladder.top(depth + 1) - ladder.top(depth);
      const tall = room > 2 ? room - 1 : room;
      if (!tall) continue;
      pen.globalAlpha = 0.12;
      pen.fillStyle = ink;
      for (const crowd of this.crowds[depth] ?? []) pen.fillRect(crowd.x, y, crowd.width, tall);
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
    const isAncestor = box.frame.depth < (this.zoomed?.depth ?? 0);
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
    const from = this.pointed ?? this.zoomed;
    if (!from || event.altKey || event.ctrlKey || event.metaKey) return;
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
