// The bar above the graph, and the keys that do what its buttons do.

import { button, element, offerOptions } from "./dom.js";
import { Filters } from "./filters.js";
import { spanText } from "./ruler.js";
import { formatShare, formatValue } from "./units.js";

/** @import { Measure } from "./model.js" */
/** @import { Search } from "./search.js" */
/** @import { State } from "./state.js" */
/** @import { Thread } from "./threads.js" */
/** @import { Values } from "./values.js" */
/** @import { Viewer } from "./viewer.js" */

/** @type {Record<string, string>} */
const WAYS = { none: "As they are", time: "Per second", total: "By share" };

const KEYS_HELP = [
  ["← ↑ → ↓", "Move between frames"],
  ["Enter", "Zoom in"],
  ["Backspace", "Zoom out"],
  ["Esc", "Undo the zoom, then the search, the view, the range and the thread"],
  ["/", "Search by name or regular expression"],
  ["n  N", "Next and previous match"],
  ["i", "Invert"],
  ["c", "Callers and callees of the frame"],
  ["s", "Source lines of the frame"],
  ["w", "Who ended the frame's waits"],
  ["o", "One thread in time order"],
  ["x", "Filters"],
  ["f", "Table of functions"],
  ["t", "Light or dark"],
  ["?", "This help"],
];

/** @param {Measure} measure */
function measureLabel({ name, role, series }) {
  if (role === "counter") return `${name}, read with ${series.name}`;
  return role === "count" ? `${name} samples` : name;
}

/**
 * @param {Values} values
 * @param {boolean} withDate
 */
function summarise({ model, measure, isDiff, now, was, unit, samples, way, choice }, withDate) {
  const { start, duration } = model.side;
  const length = choice.span ? (choice.span.to - choice.span.from) * 1000 : duration;
  const total = (isDiff ? `${formatValue(was, unit)} → ` : "") + formatValue(now, unit);
  return [
    `${total} ${measure?.type.replaceAll("_", " ") ?? "samples"}`,
    way?.text,
    !isDiff && samples && measure?.role !== "count" && `${formatValue(samples, "count")} samples`,
    !isDiff && length && `over ${formatValue(length, "nanoseconds")}`,
    !isDiff && withDate && start && new Date(start / 1000).toLocaleString(),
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
      chart: button("Time order", "One thread's flame chart (o)", () => viewer.setView("chart")),
      function: button("Callers & callees", "Of one function (c)", () => viewer.showFunction()),
      lines: button("Lines", "One function's source (s)", () => viewer.showFunction(0, "lines")),
    };
    this.wakers = button("Wakers", "Who ended one function's waits (w)", () => viewer.showWakers());
    this.measure = element("select", "sv-measure");
    this.measure.ariaLabel = "Event";
    this.measure.addEventListener("change", () => viewer.change({ measure: this.measure.value }));
    this.normalize = element("select", "sv-normalize");
    this.normalize.ariaLabel = "How the two are compared";
    this.normalize.addEventListener("change", () => viewer.change({ normalize: this.normalize.value }));
    this.range = button("", "Show the whole recording", () => viewer.change({ from: "", to: "" }), "sv-chip");
    this.thread = button("", "Show every thread", () => viewer.showThread(), "sv-chip");
    this.filters = new Filters((changes) => viewer.change(changes));
    this.filter = button("Filter", "Select samples (x)", () => this.#toggleFilters());
    this.problem = element("p", "sv-problem");
    this.problem.role = "alert";
    this.reset = button("Reset zoom", "Esc", () => viewer.change({ zoom: "", callers: "" }));
    this.search = element("input", "sv-search");
    Object.assign(this.search, { type: "search", placeholder: "Search  /", spellcheck: false });
    this.search.ariaLabel = "Search by name or regular expression";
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

    const heading = element("div", "sv-heading", this.title, this.summary, this.thread, this.range);
    heading.append(
      button("◐", "Light or dark (t)", () => viewer.toggleTheme(), "sv-quiet"),
      button("?", "Keys and notes (?)", () => this.help.showModal(), "sv-quiet"),
    );
    const tools = element("div", "sv-tools");
    tools.append(element("span", "sv-group", ...Object.values(this.views)));
    tools.append(this.wakers, this.measure, this.normalize, this.reset, this.matched);
    tools.append(element("span", "sv-group", this.search, ...this.steps), this.filter, this.table);
    this.element = element("header", "sv-header", heading, tools, this.filters.element);
    this.element.append(this.problem, this.help);
  }

  #toggleFilters() {
    const opens = this.filters.element.hidden;
    this.filters.isOpen = opens;
    this.viewer.change({}, false);
    if (!this.filters.element.hidden) this.filters.focus();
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
    const { page } = this.viewer;
    /** @type {(keyof State)[]} */
    const times = values.model.span && !page.chooseRange ? [] : ["from", "to"];
    this.filters.show(state, page.filtersLabels ? ["match", ...times] : times);
    this.filter.ariaPressed = String(!this.filters.element.hidden);
    this.table.ariaPressed = String(!state.table);
    this.wakers.hidden = !this.viewer.hasWakers;
    this.reset.hidden = !state.zoom && !state.callers;
    if (this.search.value !== state.search) this.search.value = state.search;
    for (const step of this.steps) step.disabled = !search?.now && !search?.was;
    const before = search && values.isDiff ? `${formatShare(search.was, values.was)} → ` : "";
    const share = search ? `${before}${formatShare(search.now, values.now)} matched` : "";
    this.matched.textContent = position ? `${position} · ${share}` : share;
  }

  /**
   * @param {Thread | undefined} thread the one that is chosen
   * @param {string[]} problems
   */
  showChoice(thread, problems) {
    const tid = this.#values?.choice.tid;
    this.thread.hidden = !tid;
    this.thread.textContent = `${thread?.name ?? "thread"} ${tid}`;
    this.problem.hidden = !problems.length;
    this.problem.textContent = problems.join(" ");
  }

  /** @param {Values} values */
  #describe(values) {
    const { data, span } = values.model;
    const { page, timing } = this.viewer;
    const ways = data.comparison?.ways ?? [];
    // Where the page chooses the event, this menu has only that event's counters.
    const measures = values.model.measures.filter(({ role }) => !data.event || role !== "count");
    this.title.textContent = data.title;
    this.summary.textContent = this.summary.title = summarise(values, !page.clock);
    this.notes.replaceChildren(...data.comments.slice(0, 100).map((text) => element("p", "", text)));
    const choices = measures.map((measure) => [measure.type, measureLabel(measure)]);
    offerOptions(this.measure, choices, values.measure?.type ?? "");
    this.measure.hidden = measures.length < 2;
    offerOptions(this.normalize, ways.map(({ name }) => [name, WAYS[name]]), values.way?.name ?? "");
    this.normalize.hidden = !ways.length;
    this.views.chart.hidden = !span;
    this.range.hidden = !values.choice.span;
    this.range.textContent = values.choice.span ? spanText(timing, values.choice.span) : "";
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
    if (target instanceof HTMLInputElement) return key === "Escape" ? () => viewer.focus() : undefined;
    if (target instanceof HTMLSelectElement) return undefined;
    return {
      "/": find,
      "?": () => this.help.showModal(),
      Escape: () => viewer.back(),
      n: () => viewer.stepMatch(1),
      N: () => viewer.stepMatch(-1),
      i: () => viewer.setView(viewer.state.view === "inverted" ? "" : "inverted"),
      c: () => viewer.showFunction(),
      s: () => viewer.showFunction(0, "lines"),
      o: () => viewer.setView(viewer.state.view === "chart" ? "" : "chart"),
      w: () => viewer.showWakers(),
      x: () => this.#toggleFilters(),
      f: () => this.#toggleTable(),
      t: () => viewer.toggleTheme(),
    }[key];
  }
}
