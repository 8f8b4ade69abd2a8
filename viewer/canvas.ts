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

/** Writes the first spelling that fits, or the start of the last, into a box whose middle is at `y`. */
export function writeLabel(
  pen: Pen,
  spellings: () => string[],
  x: number,
  y: number,
  width: number,
  ink: string,
): void {
  if (width < MIN_LABEL_WIDTH) return;
  pen.fillStyle = ink;
  pen.fillText(fitted(pen, spellings(), width - 2 * LABEL_INSET), x + LABEL_INSET, y);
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

function fitted(pen: Pen, spellings: string[], room: number): string {
  const whole = spellings.find((text) => lengthWithin(pen, text, room) === text.length);
  if (whole) return whole;
  const shortest = spellings[spellings.length - 1];
  const length = lengthWithin(pen, shortest, room - ELLIPSIS_WIDTH);
  return length > 2 ? `${shortest.slice(0, length)}…` : "";
}
