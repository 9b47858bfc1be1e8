// The table of functions, lines or a label's values. It covers what the graph is zoomed to.

import { kindColour } from "./colours.js";
import { changeColumns, ipcColumn, shareColumn } from "./columns.js";
import { button, element, offerOptions, swatch } from "./dom.js";
import { formatValue } from "./units.js";
import { amountAt, Values } from "./values.js";

/** @import { Column } from "./columns.js" */
/** @import { Grouping } from "./rows.js" */
/** @import { State } from "./state.js" */
/** @import { Box } from "./tree.js" */

const PAGE_ROWS = 60;

/**
 * @typedef {object} TableEvents
 * @property {(changes: Partial<State>) => void} change
 * @property {(func: number) => void} choose
 * @property {(func?: number) => void} point
 *
 * @typedef {object} Listing
 * @property {Values} values
 * @property {Grouping} grouping
 * @property {string[]} labels what else it can be by
 * @property {Box} [within]
 * @property {string} sort
 * @property {string} sums
 * @property {boolean} dark
 * @property {Uint8Array} [matches]
 * @property {number} chosen
 */

/** @param {Listing} listing */
function makeColumns({ values, grouping: { groupOf, groups, isOfLabel }, within, sums: which }) {
  /** @param {Values} source */
  const sumsOf = (source) => (within ? source.sums.within(within) : source.sums);
  const sums = sumsOf(values);
  const { self, total } = sums.tally(groupOf, groups.length);
  const columns = values.isDiff
    ? changeColumns(values, isOfLabel || which === "total" ? total : self, total)
    : [
        shareColumn("Self", values.unit, self.now, sums.now),
        shareColumn("Total", values.unit, total.now, sums.now),
      ].slice(+isOfLabel);
  const types = [values.measure?.instructions, values.measure?.cycles];
  if (types[0] && !values.isDiff) {
    const [instructions, cycles] = types
      .map((type) => sumsOf(new Values(values.forest, type ?? "", values.choice, "")))
      .map((other) => other.tally(groupOf, groups.length)[isOfLabel ? "total" : "self"].now);
    columns.push(ipcColumn(instructions, cycles));
  }
  const hasChanged =
    values.isDiff &&
    groups.some((_, row) => [self, total].some((each) => values.isReal(amountAt(each, row))));
  return { columns, total, sums, hasChanged };
}

export class Table {
  /** @type {Listing | undefined} */
  #listing;
  /** @type {ReturnType<typeof makeColumns> | undefined} */
  #made;
  /** @type {number[]} */
  #order = [];

  /** @param {TableEvents} events */
  constructor(events) {
    this.events = events;
    this.by = element("select");
    this.by.ariaLabel = "Rows";
    this.by.addEventListener("change", () => events.change({ by: this.by.value, zoom: "" }));
    this.sums = [
      button("Self", "Compare self values", () => events.change({ sums: "" })),
      button("Total", "Compare totals", () => events.change({ sums: "total" })),
    ];
    this.sumsGroup = element("span", "sv-group", ...this.sums);
    this.scope = element("span", "sv-scope");
    this.head = element("tr");
    this.body = element("tbody");
    this.body.addEventListener("mouseleave", () => events.point());
    this.more = button("", "", () => this.#addRows(), "sv-more");
    this.table = element("table", "sv-table", element("thead", "", this.head), this.body);
    const caption = element("div", "sv-caption", this.by, this.sumsGroup, this.scope);
    this.element = element("div", "sv-side", caption, element("div", "sv-scroll", this.table, this.more));
  }

  /** @param {Listing} listing */
  show(listing) {
    const old = this.#listing;
    /** @param {(keyof Listing)[]} keys */
    const differs = (...keys) => keys.some((key) => listing[key] !== old?.[key]);
    const isNew = differs("values", "grouping", "within", "sums");
    this.#listing = listing;
    if (isNew || !this.#made) this.#made = makeColumns(listing);
    if (isNew) this.#describe(listing, this.#made);
    if (isNew || differs("sort", "matches", "dark")) this.#fill(listing, this.#made);
    const { groups } = listing.grouping;
    [...this.body.rows].forEach((row, i) =>
      row.classList.toggle("sv-chosen", groups[this.#order[i]].func === listing.chosen),
    );
  }

  /**
   * @param {Listing} listing
   * @param {ReturnType<typeof makeColumns>} made
   */
  #describe({ values, grouping, labels, within, sums }, made) {
    offerOptions(this.by, ["function", "line", ...labels].map((by) => [by, `By ${by}`]), grouping.by);
    this.sumsGroup.hidden = !values.isDiff || grouping.isOfLabel;
    this.sums.forEach((each, i) => (each.ariaPressed = String(i === +(sums === "total"))));
    this.table.classList.toggle("sv-diff", values.isDiff);
    const verdict = values.isDiff && !made.hasChanged ? "No change beyond noise " : "";
    const amount = values.isDiff ? verdict : `${formatValue(made.sums.now, values.unit)} `;
    this.scope.replaceChildren(...(within ? [`${amount}in `, element("b", "", within.info.name)] : [verdict]));
  }

  /**
   * @param {Listing} listing
   * @param {ReturnType<typeof makeColumns>} made
   */
  #fill({ values, grouping: { groups, isOfLabel, by }, sort, matches }, { columns, total }) {
    const { forest } = values;
    const usual = columns[values.isDiff ? 2 : 0];
    const column = columns.find(({ key }) => key === sort.replace(/^-/, "")) ?? usual;
    const key = /^-?name$/.test(sort) ? "name" : column.key;
    const ranks = new Float64Array(groups.length);
    this.#order = [];
    groups.forEach(({ func }, row) => {
      if (!func || !(total.now[row] || total.was[row]) || forest.isRoot(func) !== isOfLabel) return;
      if (!isOfLabel && matches && !matches[func]) return;
      ranks[row] = column.rank(row);
      this.#order.push(row);
    });
    /** @type {(row: number) => number} */
    const size = (row) => Math.abs(total.now[row] - total.was[row]);
    /** @type {(a: number, b: number) => number} */
    const byName = (a, b) =>
      forest.rank[groups[a].func] - forest.rank[groups[b].func] || groups[a].line - groups[b].line;
    this.#order.sort(
      key === "name" ? byName : (a, b) => ranks[b] - ranks[a] || size(b) - size(a) || byName(a, b),
    );
    const isReversed = sort === `-${key}`;
    if (isReversed) this.#order.reverse();

    const focused = [...this.head.cells].findIndex((cell) => cell.contains(document.activeElement));
    const headings = [{ key: "name", label: by[0].toUpperCase() + by.slice(1) }, ...columns];
    this.head.replaceChildren(...headings.map((each) => this.#heading(each, key, isReversed)));
    this.head.cells[focused]?.querySelector("button")?.focus();
    this.body.replaceChildren();
    this.#addRows();
  }

  /**
   * @param {{key: string, label: string}} column
   * @param {string} sorted the key of the column that gives the order
   * @param {boolean} isReversed
   */
  #heading({ key, label }, sorted, isReversed) {
    const choose = () => this.events.change({ sort: sorted === key && !isReversed ? `-${key}` : key });
    const heading = element("th", `sv-by-${key}`, button(label, "Sort by this", choose));
    if (sorted === key) heading.ariaSort = isReversed === (key === "name") ? "descending" : "ascending";
    return heading;
  }

  #addRows() {
    if (!this.#listing || !this.#made) return;
    const { values, grouping, dark } = this.#listing;
    const shown = this.body.rows.length;
    for (const index of this.#order.slice(shown, shown + Math.max(PAGE_ROWS, shown))) {
      const { func, file, line } = grouping.groups[index];
      const { name, place, where, kind } = values.forest.functions[func];
      const text = grouping.isOfLabel ? name.replace(`${grouping.by}=`, "") || "(none)" : name;
      const link = element("button", "", swatch(kindColour(kind, dark)), text);
      const cells = this.#made.columns.map(({ cell }) => cell(index));
      const row = element("tr", "", element("td", "sv-name", link), ...cells);
      link.title = `${name}\n${line ? `${file}:${line}` : place}`.trim();
      link.dataset.place = line ? `${file.slice(file.lastIndexOf("/") + 1)}:${line}` : name.startsWith(`${where}+`) ? "" : where;
      row.addEventListener("click", () => this.events.choose(func));
      row.addEventListener("mouseenter", () => this.events.point(func));
      this.body.append(row);
    }
    const left = this.#order.length - this.body.rows.length;
    this.more.hidden = !left;
    this.more.textContent = `Show more (${formatValue(left, "count")} left)`;
  }
}
