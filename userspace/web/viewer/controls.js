// The bar above the graph, and the keys that do what its buttons do.

import { button, element } from "./dom.js";
import { formatShare, formatValue } from "./units.js";

/** @import { MeasureData, Values } from "./model.js" */
/** @import { Search } from "./search.js" */
/** @import { State } from "./state.js" */
/** @import { Viewer } from "./viewer.js" */

const KEYS_HELP = [
  ["← ↑ → ↓", "Move between frames"],
  ["Enter", "Zoom in"],
  ["Backspace", "Zoom out"],
  ["Esc", "Undo the zoom, then the search, then the view"],
  ["/", "Search by regular expression"],
  ["n  N", "Next and previous match"],
  ["i", "Invert"],
  ["c", "Callers and callees of the frame"],
  ["f", "Table of functions"],
  ["t", "Light or dark"],
  ["?", "This help"],
];

/**
 * @param {MeasureData} measure
 * @param {MeasureData[]} all
 */
function measureLabel({ name, role, event }, all) {
  const weight = all.find((other) => other.event === event && other.role === "weight");
  if (role === "counter") return `${name}, read with ${weight?.name}`;
  return role === "count" ? `${name} samples` : name;
}

/** @param {Values} values */
function summarise({ model, measure, isDiff, now, was, unit }) {
  const { start, duration, measures } = model.data;
  const count = measures.find(({ event, role }) => event === measure?.event && role === "count");
  const samples = count?.self.reduce((sum, value, i) => sum + (i % 2) * value, 0);
  const total = (isDiff ? `${formatValue(was, unit)} → ` : "") + formatValue(now, unit);
  return [
    `${total} ${measure?.type.replaceAll("_", " ") ?? "samples"}`,
    !isDiff && samples && count !== measure && `${formatValue(samples, "count")} samples`,
    !isDiff && duration && `over ${formatValue(duration, "nanoseconds")}`,
    !isDiff && start && new Date(start).toLocaleString(),
  ]
    .filter(Boolean)
    .join(" · ");
}

export class Controls {
  /** @type {Values | undefined} */
  #values;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.title = element("h1");
    this.summary = element("span", "sv-summary");
    this.views = {
      "": button("Flame graph", "From the roots", () => viewer.setView("")),
      inverted: button("Inverted", "From the leaves (i)", () => viewer.setView("inverted")),
      function: button("Callers & callees", "Of one function (c)", () => viewer.showFunction()),
    };
    this.measure = element("select", "sv-measure");
    this.measure.ariaLabel = "Event";
    this.measure.addEventListener("change", () => viewer.change({ measure: this.measure.value }));
    this.normalise = button("Normalise", "Scale the base to the same total", () =>
      viewer.change({ normalise: viewer.state.normalise ? "" : "on" }),
    );
    this.reset = button("Reset zoom", "Esc", () => viewer.change({ zoom: "", callers: "" }));
    this.search = element("input", "sv-search");
    Object.assign(this.search, { type: "search", placeholder: "Search  /", spellcheck: false });
    this.search.ariaLabel = "Search by regular expression";
    this.search.addEventListener("input", () => viewer.change({ search: this.search.value }, false));
    this.matched = element("output", "sv-matched");
    this.steps = [
      button("‹", "Previous match (N)", () => viewer.stepMatch(-1)),
      button("›", "Next match (n)", () => viewer.stepMatch(1)),
    ];
    this.table = button("Table", "Table of functions (f)", () => this.#toggleTable());
    this.notes = element("div", "sv-notes");
    const keys = KEYS_HELP.flatMap(([key, text]) => [element("dt", "", key), element("dd", "", text)]);
    this.help = element("dialog", "sv-help", element("dl", "", ...keys), this.notes);
    this.help.addEventListener("click", () => this.help.close());

    const heading = element("div", "sv-heading", this.title, this.summary);
    heading.append(
      button("◐", "Light or dark (t)", () => viewer.toggleTheme(), "sv-quiet"),
      button("?", "Keys and notes (?)", () => this.help.showModal(), "sv-quiet"),
    );
    const tools = element("div", "sv-tools");
    tools.append(element("span", "sv-group", ...Object.values(this.views)));
    tools.append(this.measure, this.normalise, this.reset, this.matched);
    tools.append(element("span", "sv-group", this.search, ...this.steps), this.table);
    this.element = element("header", "sv-header", heading, tools, this.help);
  }

  #toggleTable() {
    this.viewer.change({ table: this.viewer.state.table ? "" : "off" }, false);
  }

  /**
   * @param {State} state
   * @param {Values} values
   * @param {Search | undefined} search
   * @param {string} position among the matches, or ""
   */
  show(state, values, search, position) {
    if (values !== this.#values) this.#describe((this.#values = values));
    for (const [view, control] of Object.entries(this.views))
      control.ariaPressed = String(view === state.view);
    this.normalise.ariaPressed = String(Boolean(state.normalise));
    this.table.ariaPressed = String(!state.table);
    this.reset.hidden = !state.zoom && !state.callers;
    if (this.search.value !== state.search) this.search.value = state.search;
    for (const step of this.steps) step.disabled = !search?.now && !search?.was;
    const before = search && values.isDiff ? `${formatShare(search.was, values.was)} → ` : "";
    const share = search ? `${before}${formatShare(search.now, values.now)} matched` : "";
    this.matched.textContent = position ? `${position} · ${share}` : share;
  }

  /** @param {Values} values */
  #describe(values) {
    const { measures, data } = values.model;
    this.title.textContent = data.title;
    this.summary.textContent = summarise(values);
    this.notes.replaceChildren(...data.comments.slice(0, 100).map((text) => element("p", "", text)));
    this.measure.replaceChildren(
      ...measures.map((measure) => new Option(measureLabel(measure, measures), measure.type)),
    );
    this.measure.value = values.measure?.type ?? "";
    this.measure.hidden = measures.length < 2;
    this.normalise.hidden = !values.isDiff;
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {(() => void) | undefined}
   */
  actionFor({ key, target, shiftKey, ctrlKey, metaKey, altKey }) {
    const { viewer } = this;
    const find = () => {
      this.search.focus();
      this.search.select();
    };
    if (this.help.open || altKey) return undefined;
    if (ctrlKey || metaKey) return key === "f" && target !== this.search ? find : undefined;
    if (target === this.search && key === "Enter") return () => viewer.stepMatch(shiftKey ? -1 : 1);
    if (target === this.search && key === "ArrowDown") return () => viewer.focus();
    if (target === this.search && key === "Escape")
      return () => {
        viewer.change({ search: "" }, false);
        viewer.focus();
      };
    if (target === this.search || target === this.measure) return undefined;
    return {
      "/": find,
      "?": () => this.help.showModal(),
      Escape: () => viewer.back(),
      n: () => viewer.stepMatch(1),
      N: () => viewer.stepMatch(-1),
      i: () => viewer.setView(viewer.state.view === "inverted" ? "" : "inverted"),
      c: () => viewer.showFunction(),
      f: () => this.#toggleTable(),
      t: () => viewer.toggleTheme(),
    }[key];
  }
}
