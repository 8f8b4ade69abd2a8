// What the views that draw on a canvas share.

const MIN_LABEL_WIDTH = 30;
const LABEL_INSET = 4;
const ELLIPSIS_WIDTH = 11;

export type Pen = CanvasRenderingContext2D;

/** Sizes and clears the canvas. The pen counts in CSS pixels. */
export function prepare(canvas: HTMLCanvasElement, width: number, height: number): Pen {
  const pen = canvas.getContext("2d");
  if (!pen) throw new Error("the browser refuses to draw on a canvas");
  const pixels = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width === pixels[0] && canvas.height === pixels[1]) pen.reset();
  else [canvas.width, canvas.height] = pixels;
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

/** A colour of page.css, such as "ink". */
export function themeColour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** Calls back a frame after the size has changed, since a new layout may itself change it. */
export function onResize(target: Element, callback: () => void): void {
  new ResizeObserver(() => requestAnimationFrame(() => target.isConnected && callback())).observe(
    target,
  );
}

/** Writes as much of a name as fits into a box whose middle is at `y`. */
export function writeLabel(
  pen: Pen,
  name: string,
  x: number,
  y: number,
  width: number,
  ink: string,
): void {
  if (width < MIN_LABEL_WIDTH) return;
  pen.fillStyle = ink;
  pen.fillText(fitted(pen, name, width - 2 * LABEL_INSET), x + LABEL_INSET, y);
}

export function hatch(pen: Pen, x: number, y: number, width: number, height: number): void {
  pen.save();
  pen.beginPath();
  pen.rect(x, y, width, height);
  pen.clip();
  pen.beginPath();
  for (let left = x - height; left < x + width; left += 8) {
    pen.moveTo(left, y + height);
    pen.lineTo(left + height, y);
  }
  pen.strokeStyle = "#80808050";
  pen.lineWidth = 2;
  pen.stroke();
  pen.restore();
}

/** By character. Adding these up leaves out kerning, and is many times faster than measuring. */
const widths = new Map<string, number>();

/** How much of the text fits. */
function lengthWithin(pen: Pen, text: string, room: number): number {
  let length = 0;
  for (const character of text) {
    if (!widths.has(character)) widths.set(character, pen.measureText(character).width);
    room -= widths.get(character) ?? 0;
    if (room < 0) break;
    length += character.length;
  }
  return length;
}

/** A qualified name that does not fit loses its namespaces and template arguments before its end. */
function fitted(pen: Pen, name: string, room: number): string {
  if (lengthWithin(pen, name, room) === name.length) return name;
  const label = shortened(name);
  if (lengthWithin(pen, label, room) === label.length) return label;
  const length = lengthWithin(pen, label, room - ELLIPSIS_WIDTH);
  return length > 2 ? `${label.slice(0, length)}…` : "";
}

export function shortened(name: string): string {
  if (!/[<:/]/.test(name)) return name;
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
