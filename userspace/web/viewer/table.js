// The table of functions.

import { kindColour } from "./colours.js";
import { button, element, swatch } from "./dom.js";
import { Values } from "./model.js";
import { formatChange, formatShare, formatValue } from "./units.js";

/** @import { Sides } from "./model.js" */

const PAGE_ROWS = 100;

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} label
 * @property {(func: number) => number} rank
 * @property {(func: number) => HTMLElement} cell
 *
 * @typedef {object} TableEvents
 * @property {(sort: string) => void} sort
 * @property {(func: number) => void} choose
 * @property {(func?: number) => void} point
 *
 * @typedef {{values: Values, sort: string, dark: boolean, matches?: Uint8Array, chosen: number}} Listing
 */

/**
 * @param {string} label
 * @param {Values} values
 * @param {Sides} sides
 * @returns {Column}
 */
function valueColumn(label, values, { now, was }) {
  /** @param {number} func */
  const cell = (func) => {
    const change = now[func] - was[func];
    if (values.isDiff) {
      const mood = change > 0 ? "sv-grew" : change < 0 ? "sv-shrank" : "";
      const made = element("td", mood, formatChange(change, values.unit));
      made.title = `${formatValue(was[func], values.unit)} → ${formatValue(now[func], values.unit)}`;
      return made;
    }
    const share = formatShare(change, values.now);
    const made = element("td", "sv-bar", formatValue(change, values.unit), " ");
    made.append(element("span", "sv-share", share));
    made.style.setProperty("--share", share);
    return made;
  };
  return {
    key: label.toLowerCase(),
    label: values.isDiff ? `${label} change` : label,
    rank: (func) => Math.abs(now[func] - was[func]),
    cell,
  };
}

/** @param {Values} values */
function makeColumns(values) {
  const columns = [
    valueColumn("Self", values, values.functionSelf),
    valueColumn("Total", values, values.functionTotal),
  ];
  const types = [values.measure?.instructions, values.measure?.cycles];
  if (types[0] && !values.isDiff) {
    const [instructions, cycles] = types.map(
      (type) => new Values(values.model, type ?? "", false).functionSelf.now,
    );
    /** @param {number} func */
    const rank = (func) => (cycles[func] ? instructions[func] / cycles[func] : -1);
    /** @param {number} func */
    const cell = (func) => element("td", "", cycles[func] ? rank(func).toFixed(2) : "–");
    columns.push({ key: "ipc", label: "IPC", rank, cell });
  }
  return columns;
}

export class Table {
  /** @type {Listing | undefined} */
  #listing;
  /** @type {Column[]} */
  #columns = [];
  /** @type {number[]} */
  #order = [];

  /** @param {TableEvents} events */
  constructor(events) {
    this.events = events;
    this.head = element("tr");
    this.body = element("tbody");
    this.body.addEventListener("mouseleave", () => events.point());
    this.more = button("", "", () => this.#addRows(), "sv-more");
    const table = element("table", "sv-table", element("thead", "", this.head), this.body);
    this.element = element("div", "sv-side", table, this.more);
  }

  /** @param {Listing} listing */
  show(listing) {
    const old = this.#listing;
    const { values, sort, matches, dark } = listing;
    this.#listing = listing;
    if (values !== old?.values) this.#columns = makeColumns(values);
    if (values !== old?.values || sort !== old.sort || matches !== old.matches || dark !== old.dark)
      this.#fill(listing);
    [...this.body.rows].forEach((row, i) =>
      row.classList.toggle("sv-chosen", this.#order[i] === listing.chosen),
    );
  }

  /** @param {Listing} listing */
  #fill({ values, sort, matches }) {
    const { functions } = values.model;
    const { now, was } = values.functionTotal;
    const [self, total] = this.#columns;
    const key = sort.replace(/^-/, "");
    const { rank } = this.#columns.find((column) => column.key === key) ?? self;
    /** @type {(a: number, b: number) => number} */
    const byName = (a, b) => (functions[a].name < functions[b].name ? -1 : 1);
    this.#order = [...functions.keys()]
      .filter((i) => functions[i].kind.name !== "process" && (now[i] || was[i]) && (matches?.[i] ?? 1))
      .sort(
        key === "name"
          ? byName
          : (a, b) => rank(b) - rank(a) || total.rank(b) - total.rank(a) || byName(a, b),
      );
    if (key !== sort) this.#order.reverse();

    const focused = [...this.head.cells].findIndex((cell) => cell.contains(document.activeElement));
    const columns = [{ key: "name", label: "Function" }, ...this.#columns];
    this.head.replaceChildren(...columns.map((column) => this.#heading(column, sort)));
    this.head.cells[focused]?.querySelector("button")?.focus();
    this.body.replaceChildren();
    this.#addRows();
  }

  /**
   * @param {{key: string, label: string}} column
   * @param {string} sort
   */
  #heading({ key, label }, sort) {
    const choose = () => this.events.sort(sort === key ? `-${key}` : key);
    const heading = element("th", `sv-by-${key}`, button(label, "Sort by this", choose));
    if (sort === key || sort === `-${key}`)
      heading.ariaSort = (sort === key) === (key === "name") ? "ascending" : "descending";
    return heading;
  }

  #addRows() {
    if (!this.#listing) return;
    const { values, dark } = this.#listing;
    const shown = this.body.rows.length;
    for (const func of this.#order.slice(shown, shown + Math.max(PAGE_ROWS, shown))) {
      const { name, place, kind } = values.model.functions[func];
      const link = element("button", "", swatch(kindColour(kind, dark)), name);
      const cells = this.#columns.map(({ cell }) => cell(func));
      const row = element("tr", "", element("td", "sv-name", link), ...cells);
      link.title = `${name}\n${place}`.trim();
      link.dataset.place = place.slice(place.lastIndexOf("/") + 1);
      row.addEventListener("click", () => this.events.choose(func));
      row.addEventListener("mouseenter", () => this.events.point(func));
      this.body.append(row);
    }
    const left = this.#order.length - this.body.rows.length;
    this.more.hidden = !left;
    this.more.textContent = `Show more (${formatValue(left, "count")} left)`;
  }
}
