import { type Child, element, fill } from "./dom";
import { clipped } from "./format";

const GAP = 14;
/** A longer one would push the figures out of view. */
const MAX_TITLE = 1000;

export class Tooltip {
  readonly element = element("div", { id: "tooltip", role: "status", hidden: true });

  /** Beside the point, on whichever side has room. */
  show(x: number, y: number, title: string, rows: string[][], note: Child): void {
    const line = (cells: string[]) =>
      element("tr", {}, ...cells.map((cell) => element("td", {}, clipped(cell))));
    fill(this.element, [
      element("strong", {}, clipped(title, MAX_TITLE)),
      element("table", {}, ...rows.map(line)),
      note && element("p", {}, note),
    ]);
    this.element.hidden = false;
    const { offsetWidth, offsetHeight } = this.element;
    const left = Math.min(x + GAP, innerWidth - offsetWidth - GAP);
    const top = y + GAP + offsetHeight < innerHeight ? y + GAP : y - GAP - offsetHeight;
    this.element.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
  }

  hide(): void {
    this.element.hidden = true;
  }
}
