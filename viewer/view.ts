// All that the user has chosen. It lives in the URL's fragment, so that a link and the back button
// bring it back. Whoever reads a setting copes with any text, since anybody can edit a URL.

export type Key =
  | "page"
  | "value"
  | "from"
  | "to"
  | "process"
  | "thread"
  | "state"
  | `label.${string}`
  | "search"
  | "graph"
  | "zoom"
  | "function"
  | "fold"
  | "hide"
  | "detail"
  | "width"
  | "colour"
  | "pick"
  | "toggled"
  | "theme";

/** An empty text stands for the default. */
export type Settings = Partial<Record<Key, string>>;

/** Browsers refuse to change the URL many times a second. */
const GESTURE_MS = 150;

export class View {
  private settings = new URLSearchParams(location.hash.slice(1));
  private gesture = "";
  private timer?: number;

  constructor(private readonly onChange: () => void) {
    window.onpopstate = () => {
      clearTimeout(this.timer);
      this.timer = undefined;
      this.gesture = "";
      this.settings = new URLSearchParams(location.hash.slice(1));
      onChange();
    };
  }

  get(key: Key): string {
    return this.settings.get(key) ?? "";
  }

  /** Whether a setting that is a list has the item. */
  has(key: Key, item: string): boolean {
    return this.get(key).split(",").includes(item);
  }

  toggle(key: Key, item: string): void {
    const others = this.get(key)
      .split(",")
      .filter((other) => other && other !== item);
    this.set({ [key]: (this.has(key, item) ? others : [...others, item]).join(",") });
  }

  /** Changes that follow each other in one `gesture`, such as typing, are one step of the history. */
  set(changes: Settings, gesture = ""): void {
    const next = changed(this.settings, changes);
    if (`${next}` === `${this.settings}`) return;
    if (gesture && gesture === this.gesture) {
      this.settings = next;
      this.timer ??= setTimeout(() => this.catchUp(), GESTURE_MS);
    } else {
      this.catchUp();
      this.settings = next;
      history.pushState(null, "", `#${next}`);
    }
    this.gesture = gesture;
    this.onChange();
  }

  endGesture(): void {
    this.catchUp();
    this.gesture = "";
  }

  /** The address of these settings, and of no others but the theme. */
  link(settings: Settings): string {
    return `#${changed(new URLSearchParams(), { ...settings, theme: this.get("theme") })}`;
  }

  private catchUp(): void {
    if (this.timer === undefined) return;
    clearTimeout(this.timer);
    this.timer = undefined;
    history.replaceState(null, "", `#${this.settings}`);
  }
}

function changed(settings: URLSearchParams, changes: Settings): URLSearchParams {
  const next = new URLSearchParams(settings);
  for (const [key, text] of Object.entries(changes)) {
    if (text) next.set(key, text);
    else next.delete(key);
  }
  return next;
}
