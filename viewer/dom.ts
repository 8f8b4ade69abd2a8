// Every element is made here, and strings only ever become text nodes.

export type Child = Node | string | false | null | undefined;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  fill(made, children);
  return made;
}

export function fill(parent: Element, children: Child[]): void {
  parent.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

export function span(className: string, ...children: Child[]): HTMLSpanElement {
  return element("span", { className }, ...children);
}

export function swatch(colour: string, hatched = false): HTMLElement {
  const made = span(hatched ? "swatch hatched" : "swatch");
  made.style.backgroundColor = colour;
  return made;
}

/** `part` is from 0 to 1. */
export function bar(part: number): HTMLElement {
  const filled = element("i");
  filled.style.width = `${Math.min(100, 100 * Math.abs(part) || 0)}%`;
  return span("bar", filled);
}

/** A box under a heading, with a quieter remark beside that. */
export function panel(id: string, title: string, remark: Child, ...children: Child[]): HTMLElement {
  const heading = element("h2", {}, title, remark && span("quiet", remark));
  return element("section", { id, className: "panel titled" }, heading, ...children);
}

/** A row of buttons of which one is pressed. */
export class Switch {
  readonly element: HTMLElement;
  private readonly buttons: HTMLButtonElement[];

  constructor(
    label: string,
    choices: string[],
    public chosen: number,
    private readonly onChange: () => void,
  ) {
    this.buttons = choices.map((choice, i) =>
      element("button", { onclick: () => this.choose(i) }, choice),
    );
    this.element = element("div", { className: "switch", role: "group", ariaLabel: label });
    fill(this.element, this.buttons);
    this.mark();
  }

  next(): void {
    this.choose((this.chosen + 1) % this.buttons.length);
  }

  private choose(index: number): void {
    this.show(index);
    this.onChange();
  }

  /** Presses a button without telling the owner. */
  show(index: number): void {
    this.chosen = index;
    this.mark();
  }

  private mark(): void {
    for (const [i, button] of this.buttons.entries()) button.ariaPressed = `${i === this.chosen}`;
  }
}
