// Controls that each stand for one setting of the view.

import { element, Switch } from "./dom";
import { clipped, printable } from "./format";
import type { Facet } from "./model/facets";
import type { Key, View } from "./view";

export interface Control {
  readonly element: HTMLElement;
  /** Follows the view. */
  update(): void;
}

/** `choices` maps each setting to its label. `settings` may add to what a choice sets. */
export function chooser(
  view: View,
  key: Key,
  label: string,
  choices: [setting: string, label: string][],
  settings: (choice: string) => object = () => ({}),
  fallback = 0,
): Control & { next(): void } {
  const labels = choices.map(([, text]) => text);
  const buttons: Switch = new Switch(label, labels, fallback, () => {
    const [choice] = choices[buttons.chosen];
    view.set({ [key]: buttons.chosen === fallback ? "" : choice, ...settings(choice) });
  });
  return {
    element: buttons.element,
    next: () => buttons.next(),
    update: () => {
      const index = choices.findIndex(([choice]) => choice === view.get(key));
      buttons.show(index < 0 ? fallback : index);
    },
  };
}

/** For one item of a setting that is a list. */
export function checkbox(view: View, key: Key, item: string, label: string): Control {
  const box = element("input", { type: "checkbox", onchange: () => view.toggle(key, item) });
  return {
    element: element("label", { className: "check" }, box, label),
    update: () => {
      box.checked = view.has(key, item);
    },
  };
}

export function menu(view: View, { key, title, choices }: Facet): Control {
  const name = clipped(printable(title));
  const select = element("select", { name: key, ariaLabel: `Filter by ${name}` });
  select.append(new Option(`any ${name}`, ""));
  for (const [choice, text] of choices) select.append(new Option(clipped(printable(text)), choice));
  select.onchange = () => view.set({ [key]: select.value });
  return {
    element: select,
    update: () => {
      select.value = choices.has(view.get(key)) ? view.get(key) : "";
      select.className = select.value && "chosen";
    },
  };
}

export function searchBox(view: View, placeholder: string): Control {
  const input = element("input", { id: "search", type: "search", placeholder, spellcheck: false });
  input.ariaLabel = placeholder;
  input.oninput = () => view.set({ search: input.value }, "typing");
  return {
    element: input,
    update: () => {
      if (input.value !== view.get("search")) input.value = view.get("search");
    },
  };
}
