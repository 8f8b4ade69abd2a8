// The page of `stackheat metrics`.

import { unpack } from "./data";
import { element, fill, Switch, span } from "./dom";
import { amount, count, printable } from "./format";
import { figure } from "./header";
import { MetricCards } from "./metric_cards";
import type { MetricPart, Metrics } from "./metric_data";
import { Tooltip } from "./tooltip";

function header({ title, facts }: Metrics, { seconds, intervals }: MetricPart): HTMLElement {
  const details = [facts.host, facts.cpu_model, facts.format].filter(Boolean).join(" · ");
  return element(
    "header",
    {},
    element(
      "div",
      { id: "heading" },
      element("h1", { title }, printable(title)),
      element("p", {}, span("brand", "stackheat"), printable(details)),
    ),
    element(
      "dl",
      { id: "figures" },
      !!seconds && figure("counted", amount(seconds, "seconds")),
      intervals.length > 1 && figure("intervals", count(intervals.length)),
    ),
  );
}

function show(data: Metrics): void {
  const parts = "parts" in data ? data.parts : [data];
  const tooltip = new Tooltip();
  const cards = new MetricCards(tooltip);
  const search = element("input", { id: "search", type: "search", placeholder: "Find a metric" });
  const update = () => cards.show(parts[chooser.chosen], search.value);
  const per = "per" in data ? data.per : "";
  const names = parts.map(({ number }) => `${per} ${number}`);
  const chooser: Switch = new Switch(per, names, 0, update);
  search.oninput = update;
  update();

  const warnings = data.warnings.map((warning) => element("li", {}, printable(warning)));
  fill(document.body, [
    header(data, parts[0]),
    element("ul", { id: "notices", hidden: !warnings.length }, ...warnings),
    element("nav", {}, search, per && chooser.element),
    cards.element,
    tooltip.element,
  ]);
}

const preference = matchMedia("(prefers-color-scheme: dark)");
function followTheme(): void {
  document.documentElement.dataset.theme = preference.matches ? "dark" : "light";
}
preference.onchange = followTheme;
followTheme();

unpack<Metrics>(document.getElementById("data")?.textContent ?? "")
  .then(show)
  .catch((error) => {
    const advice = "It needs a browser from 2024 or later, and the whole file.";
    document.body.append(element("p", {}, `This page cannot be shown. ${advice}`));
    throw error;
  });
