// The flame graph, root at the top. The canvas is as big as its window, and draws only the rows that
// are scrolled into it.

import { hatch, onResize, type Pen, prepare, themeColour, writeLabel } from "./canvas";
import { element } from "./dom";
import type { Frame } from "./model/frames";

const ROW = 20;
const MIN_WIDTH = 0.25;

export interface Look {
  label: string;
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

  /** Draws the graph that `frame` belongs to, zoomed to it. */
  show(frame: Frame): void {
    if (frame !== this.zoomed) {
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
    this.content.style.height = `${this.rows.length * ROW}px`;
  }

  private draw(): void {
    const { clientHeight, scrollTop } = this.element;
    const height = Math.min(clientHeight, this.rows.length * ROW);
    const pen = prepare(this.canvas, this.width, height);
    const ink = themeColour("ink");
    const end = Math.min(this.rows.length, Math.ceil((scrollTop + height) / ROW));
    for (let depth = Math.max(0, Math.floor(scrollTop / ROW)); depth < end; depth++) {
      const y = Math.round(depth * ROW - scrollTop);
      pen.globalAlpha = 0.12;
      pen.fillStyle = ink;
      for (const crowd of this.crowds[depth] ?? []) pen.fillRect(crowd.x, y, crowd.width, ROW - 1);
      pen.globalAlpha = 1;
      for (const box of this.rows[depth]) this.drawBox(pen, box, y, ink);
    }
  }

  private drawBox(pen: Pen, box: Box, y: number, ink: string): void {
    const look = this.owner.look(box.frame);
    // Whole pixels are sharper, and faster to fill.
    const x = Math.round(box.x);
    const width = Math.round(box.x + box.width) - x - (box.width > 3 ? 1 : 0);
    const isAncestor = box.frame.depth < (this.zoomed?.depth ?? 0);
    if (look.faded || isAncestor) pen.globalAlpha = look.faded ? 0.25 : 0.5;
    pen.fillStyle = look.fill;
    pen.fillRect(x, y, width, ROW - 1);
    if (look.hatched && width > 8) hatch(pen, x, y, width, ROW - 1);
    if (look.faded || isAncestor) pen.globalAlpha = 0.65;
    writeLabel(pen, look.label, x, y + ROW / 2, width, ink);
    if (look.faded || isAncestor) pen.globalAlpha = 1;
    if (box.frame === this.pointed || look.outlined) {
      pen.strokeStyle = ink;
      pen.strokeRect(x + 0.5, y + 0.5, Math.max(width - 1, 0), ROW - 2);
    }
  }

  private frameAt(x: number, y: number): Frame | undefined {
    const row = this.rows[Math.floor((y + this.element.scrollTop) / ROW)];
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
    const top = frame.depth * ROW;
    const least = top + rows * ROW - this.element.clientHeight;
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
    if (!box) return;
    this.scrollTo(box.frame, 1);
    const { left, top } = this.element.getBoundingClientRect();
    this.point(
      box.frame,
      left + box.x,
      top + (box.frame.depth + 0.5) * ROW - this.element.scrollTop,
    );
  }
}
