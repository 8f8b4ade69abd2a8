// Zoom and search inside the file that src/export/svg.c writes.

import { matcherFor } from "./search";

const MARGIN = 10;
const LABEL_INSET = 3;

interface Frame {
  group: SVGGElement;
  name: string;
  title: string;
  depth: number;
  /** In amounts. */
  start: number;
  width: number;
}

function part(id: string): HTMLElement {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the picture has no ${id}`);
  return found;
}

function readFrames(): Frame[] {
  const groups = [...part("frames").children] as SVGGElement[];
  const titleOf = (group?: Element) => group?.firstElementChild?.textContent ?? "";
  // A name may hold " (" too. The root's does not, so its title tells how many follow any name.
  const afterName = titleOf(groups[0]).split(" (").length - 1;
  return groups.map((group) => ({
    group,
    title: titleOf(group),
    name: titleOf(group).split(" (").slice(0, -afterName).join(" ("),
    depth: Number(group.dataset.depth),
    start: Number(group.dataset.start),
    width: Number(group.dataset.width),
  }));
}

const frames = readFrames();
const frameOfGroup = new Map<Element | null, Frame>(frames.map((frame) => [frame.group, frame]));
const fullWidth = Number(document.documentElement.getAttribute("width")) - 2 * MARGIN;
const { character, nametype } = part("frames").dataset;
let searched = "";

function place({ group, name }: Frame, x: number, width: number): void {
  for (const rectangle of group.querySelectorAll("rect")) {
    rectangle.setAttribute("x", `${x}`);
    rectangle.setAttribute("width", `${width}`);
  }
  const label = group.lastElementChild as SVGTextElement;
  const columns = Math.floor((width - LABEL_INSET) / Number(character));
  const cut = () => (columns > 2 ? `${[...name].slice(0, columns - 2).join("")}..` : "");
  label.setAttribute("x", `${x + LABEL_INSET}`);
  label.textContent = name.length <= columns ? name : cut();
}

/** Frames stand in depth-first order: a frame's callees follow it, and its callers precede it. */
function zoom(target: Frame): void {
  const index = frames.indexOf(target);
  const shown = new Set<Frame>();
  for (let i = index, depth = target.depth; i >= 0; i--) {
    if (frames[i].depth !== depth) continue;
    shown.add(frames[i]);
    place(frames[i], MARGIN, fullWidth);
    depth--;
  }
  const scale = fullWidth / target.width;
  for (let i = index + 1; frames[i]?.depth > target.depth; i++) {
    shown.add(frames[i]);
    place(frames[i], MARGIN + (frames[i].start - target.start) * scale, frames[i].width * scale);
  }
  for (const frame of frames) {
    frame.group.classList.toggle("hidden", !shown.has(frame));
    frame.group.classList.toggle("ancestor", frame.depth < target.depth);
  }
  part("unzoom").textContent = target.depth ? "Reset Zoom" : "";
}

function search(text: string): void {
  searched = text;
  const matches = matcherFor(text);
  let sum = 0;
  // The depth of the matched frame that the one at hand stands on.
  let covering = Infinity;
  for (const frame of frames) {
    const matched = text !== "" && frame.depth > 0 && matches(frame.name);
    frame.group.classList.toggle("matched", matched);
    if (frame.depth > covering) continue;
    covering = matched ? frame.depth : Infinity;
    sum += matched ? frame.width : 0;
  }
  part("search").textContent = text ? "Reset Search" : "Search";
  part("matched").textContent = text && `Matched: ${((100 * sum) / frames[0].width).toFixed(2)}%`;
}

function askForSearch(): void {
  search(prompt("Search by regular expression", searched) ?? searched);
}

function frameAt(event: Event): Frame | undefined {
  return frameOfGroup.get((event.target as Element).closest("g"));
}

if (frames.length) {
  part("frames").onclick = (event) => zoom(frameAt(event) ?? frames[0]);
  document.documentElement.onmouseover = (event) => {
    const frame = frameAt(event);
    part("details").textContent = frame ? `${nametype} ${frame.title}` : "";
  };
  part("unzoom").onclick = () => zoom(frames[0]);
  part("search").onclick = () => (searched ? search("") : askForSearch());
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      zoom(frames[0]);
      search("");
    } else if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
      event.preventDefault();
      askForSearch();
    }
  });
  search(new URLSearchParams(location.search).get("s") ?? "");
}
