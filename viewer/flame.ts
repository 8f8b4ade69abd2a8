// The flame graph, root at the top. The canvas is as big as its window, and draws only the rows that
// are scrolled into it.

import { element } from "./dom";
import type { Frame } from "./frames";

const ROW = 20;
const MIN_WIDTH = 0.25;
const MIN_LABEL_WIDTH = 26;
const LABEL_INSET = 4;

export interface Look {
  label: string;
  fill: string;
  hatched: boolean;
  faded: boolean;
}

export interface FlameOwner {
  look(frame: Frame): Look;
  /** With a place on the screen, or without a frame when nothing is pointed at. */
  onPoint(frame: Frame | undefined, x: number, y: number): void;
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
    this.canvas.onclick = (event) => this.zoom(at(event));
    this.element.onkeydown = (event) => this.onKey(event);
    this.element.onblur = () => this.point(undefined);
    this.element.onscroll = () => this.draw();
    // A frame later, since a new layout may itself change the size.
    new ResizeObserver(() => requestAnimationFrame(() => this.resize())).observe(this.element);
  }

  get zoomedFrame(): Frame | undefined {
    return this.zoomed;
  }

  show(frame: Frame): void {
    this.point(undefined);
    this.zoom(frame);
    // The window keeps the height of the whole graph, so that a zoom moves nothing below it.
    this.element.style.height = this.content.style.height;
    this.resize();
  }

  zoom(frame: Frame | undefined): void {
    if (!frame) return;
    this.zoomed = frame;
    this.layOut();
    this.scrollTo(frame, Math.min(8, this.rows.length - frame.depth));
    this.draw();
    this.owner.onZoom(frame);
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
          row.push({ frame: child, x, width });
          x += width;
        }
        if (end - x >= 1) crowds.push({ x, width: end - x });
      }
      this.crowds[depth + 1] = crowds;
      if (row.length || crowds.length) this.rows.push(row);
    }
    this.content.style.height = `${this.rows.length * ROW}px`;
  }

  draw(): void {
    const { canvas, width } = this;
    const { clientHeight, scrollTop } = this.element;
    const height = Math.min(clientHeight, this.rows.length * ROW);
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    const context = canvas.getContext("2d");
    if (!context) return;
    const style = getComputedStyle(this.element);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${style.fontFamily}`;
    context.textBaseline = "middle";
    const end = Math.min(this.rows.length, Math.ceil((scrollTop + height) / ROW));
    for (let depth = Math.max(0, Math.floor(scrollTop / ROW)); depth < end; depth++) {
      const y = Math.round(depth * ROW - scrollTop);
      context.globalAlpha = 0.12;
      context.fillStyle = style.color;
      for (const crowd of this.crowds[depth] ?? [])
        context.fillRect(crowd.x, y, crowd.width, ROW - 1);
      for (const box of this.rows[depth]) this.drawBox(context, box, y, style.color);
    }
  }

  private drawBox(context: CanvasRenderingContext2D, box: Box, y: number, ink: string): void {
    const look = this.owner.look(box.frame);
    const width = box.width > 3 ? box.width - 1 : box.width;
    const isAncestor = box.frame.depth < (this.zoomed?.depth ?? 0);
    context.globalAlpha = look.faded ? 0.25 : isAncestor ? 0.5 : 1;
    context.fillStyle = look.fill;
    context.fillRect(box.x, y, width, ROW - 1);
    if (look.hatched) hatch(context, box.x, y, width);
    context.globalAlpha = look.faded || isAncestor ? 0.65 : 1;
    if (width >= MIN_LABEL_WIDTH) {
      context.fillStyle = ink;
      const label = fitted(context, look.label, width - 2 * LABEL_INSET);
      context.fillText(label, box.x + LABEL_INSET, y + ROW / 2);
    }
    if (box.frame === this.pointed) {
      context.globalAlpha = 1;
      context.strokeStyle = ink;
      context.strokeRect(box.x + 0.5, y + 0.5, Math.max(width - 1, 0), ROW - 2);
    }
  }

  private frameAt(x: number, y: number): Frame | undefined {
    const row = this.rows[Math.floor((y + this.element.scrollTop) / ROW)];
    return row?.find((box) => x >= box.x && x < box.x + box.width)?.frame;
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
    if (event.key === "Enter") this.zoom(from);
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

function hatch(context: CanvasRenderingContext2D, x: number, y: number, width: number): void {
  context.save();
  context.beginPath();
  context.rect(x, y, width, ROW - 1);
  context.clip();
  context.beginPath();
  for (let left = x - ROW; left < x + width; left += 8) {
    context.moveTo(left, y + ROW);
    context.lineTo(left + ROW, y);
  }
  context.strokeStyle = "#80808050";
  context.lineWidth = 2;
  context.stroke();
  context.restore();
}

/** A qualified name that does not fit loses its namespaces and template arguments before its end. */
function fitted(context: CanvasRenderingContext2D, name: string, room: number): string {
  const fits = (text: string) => text.length < room && context.measureText(text).width <= room;
  if (fits(name)) return name;
  const label = shortened(name);
  if (fits(label)) return label;
  let [low, high] = [0, Math.min(label.length, Math.floor(room))];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(`${label.slice(0, middle)}…`)) low = middle;
    else high = middle - 1;
  }
  return low > 1 ? `${label.slice(0, low)}…` : "";
}

function shortened(name: string): string {
  let bare = "";
  let depth = 0;
  for (const character of name) {
    if (character === "<") depth++;
    if (!depth) bare += character;
    if (character === ">" && depth) depth--;
  }
  if (depth || !bare || /[ (]/.test(bare)) return name;
  return (
    bare
      .slice(bare.lastIndexOf("/") + 1)
      .split("::")
      .filter(Boolean)
      .slice(-2)
      .join("::") || name
  );
}
