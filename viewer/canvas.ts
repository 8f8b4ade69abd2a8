// What the views that draw on a canvas share.

const MIN_LABEL_WIDTH = 26;
const LABEL_INSET = 4;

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

/** A qualified name that does not fit loses its namespaces and template arguments before its end. */
function fitted(pen: Pen, name: string, room: number): string {
  const fits = (text: string) => text.length < room && pen.measureText(text).width <= room;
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

export function shortened(name: string): string {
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
