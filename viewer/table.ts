// A table that sorts, and shows its first rows.

import { bar, type Child, element, fill, span } from "./dom";
import { amount, count, share } from "./format";
import { baseName, type Labels } from "./labels";

export interface Column<Row> {
  title: string;
  className: string;
  cell(row: Row): Child[];
  /** Rows with a greater key come first. */
  key?(row: Row): number;
}

export class Table<Row extends { name: string }> {
  readonly element = element("div", { className: "grid" });
  private rows: Row[] = [];
  private remark = "";
  private marked?: string;
  private limit = 0;

  /** Without `order` the rows stay as given. */
  constructor(
    private readonly columns: Column<Row>[],
    private order?: Column<Row>,
    private readonly firstRows = 20,
  ) {
    this.element.onscroll = () => {
      const { scrollTop, clientHeight, scrollHeight } = this.element;
      if (scrollTop && scrollTop + 2 * clientHeight > scrollHeight) this.extend();
    };
  }

  /** Sets the row of this name apart. */
  mark(name: string): void {
    this.marked = name;
    for (const [i, row] of this.element.querySelectorAll("tbody tr").entries())
      row.classList.toggle("current", this.rows[i].name === name);
  }

  /** `remark` stands under the last row. */
  show(rows: Row[], remark = ""): HTMLElement {
    this.rows = rows;
    this.remark = remark;
    this.limit = this.firstRows;
    this.render();
    return this.element;
  }

  private extend(): void {
    if (this.limit >= this.rows.length) return;
    this.limit *= 3;
    this.render();
  }

  private render(): void {
    const { rows } = this;
    const key = this.order?.key;
    const tie =
      this.columns.find((column) => column.key && column !== this.order)?.key ?? (() => 0);
    if (key) rows.sort((a, b) => key(b) - key(a) || tie(b) - tie(a) || (a.name < b.name ? -1 : 1));
    const line = (row: Row) =>
      element(
        "tr",
        { className: row.name === this.marked ? "current" : "" },
        ...this.columns.map(({ className, cell }) => element("td", { className }, ...cell(row))),
      );
    const head = element("tr", {}, ...this.columns.map((column) => this.heading(column)));
    const body = element("tbody");
    for (const row of rows.slice(0, this.limit)) body.append(line(row));
    fill(this.element, [element("table", {}, element("thead", {}, head), body), this.foot(rows)]);
  }

  private heading(column: Column<Row>): HTMLElement {
    const onclick = () => {
      this.order = column;
      this.render();
      this.element.querySelector<HTMLElement>("[aria-sort] button")?.focus();
    };
    const { className, title, key } = column;
    const ariaSort = column === this.order ? "descending" : null;
    const content = key ? element("button", { onclick }, title) : title;
    return element("th", { className, ariaSort, scope: "col" }, content);
  }

  private foot(rows: Row[]): Child {
    const onclick = () => this.extend();
    if (rows.length > this.limit)
      return element(
        "p",
        {},
        element("button", { onclick }, `${count(rows.length - this.limit)} more`),
      );
    return this.remark && element("p", {}, this.remark);
  }
}

/** A name in brief, and after it where its code is, as far as there is room. */
export function nameCell(labels: Labels, title: string, onclick?: () => void, place = ""): Child[] {
  const { name, file } = labels.parts(title);
  const where = file || baseName(place);
  return [
    onclick ? element("button", { title, onclick }, name) : element("span", { title }, name),
    where && element("small", { title: place }, where),
  ];
}

export function nameColumn<Row extends { name: string }>(
  labels: Labels,
  title: string,
  onPick?: (row: Row) => void,
): Column<Row> {
  return {
    title,
    className: "name",
    cell: (row) => nameCell(labels, row.name, onPick && (() => onPick(row))),
  };
}

/** An amount, and its share of a whole in figures and as a bar. */
export function shareColumn<Row>(
  title: string,
  read: (row: Row) => number,
  whole: () => { total: number; unit: string },
): Column<Row> {
  return {
    title,
    className: "measure",
    key: (row) => Math.abs(read(row)),
    cell: (row) => {
      const { total, unit } = whole();
      const part = read(row);
      return [
        span("amount", amount(part, unit)),
        span("share", share(part, total)),
        bar(part / total),
      ];
    },
  };
}

/** What is not a finite number is missing. */
export function numberColumn<Row>(
  title: string,
  unit: string,
  read: (row: Row) => number,
  suffix = "",
): Column<Row> {
  return {
    title,
    className: "number",
    key: (row) => (Number.isFinite(read(row)) ? read(row) : -1),
    cell: (row) => [Number.isFinite(read(row)) ? amount(read(row), unit) + suffix : "–"],
  };
}
