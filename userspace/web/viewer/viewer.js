// The viewer: it turns the state into what each part shows. `mount` is the way in.

import { Controls } from "./controls.js";
import { Details } from "./details.js";
import { element } from "./dom.js";
import { Flame } from "./flame.js";
import { Model, Values } from "./model.js";
import { MAX_MATCHES, Search } from "./search.js";
import { readState, writeState } from "./state.js";
import { Table } from "./table.js";
import { functionTree, invertedTree } from "./tree.js";

/** @import { ProfileData } from "./model.js" */
/** @import { State } from "./state.js" */
/** @import { Box } from "./tree.js" */

export class Viewer {
  /** @type {Model | undefined} */
  #model;
  /** @type {Map<string, {inputs: unknown[], result: unknown}>} */
  #kept = new Map();
  state = readState();

  /** @param {HTMLElement} host */
  constructor(host) {
    this.host = host;
    this.controls = new Controls(this);
    this.details = new Details();
    const point = this.details.point.bind(this.details);
    this.flame = new Flame("Flame graph", false, {
      point,
      zoom: (box) => this.change({ zoom: box.path }),
    });
    this.callers = new Flame("Callers", true, {
      point,
      zoom: (box) => this.change({ callers: box.path }),
    });
    this.table = new Table({
      sort: (sort) => this.change({ sort }, false),
      choose: (func) => this.showFunction(func),
      point: (func) => this.#mark(func),
    });
    this.divider = element("div", "sv-divider", "↑ callers · callees ↓");
    this.empty = element("p", "sv-empty", "No samples");
    const graphs = element("div", "sv-graphs", this.callers.element, this.divider);
    graphs.append(this.empty, this.flame.element);
    const body = element("div", "sv-body", graphs, this.table.element);
    this.element = element("div", "sv", this.controls.element, body, this.details.element);
    this.element.hidden = true;
    host.replaceChildren(this.element);

    this.prefersDark = matchMedia("(prefers-color-scheme: dark)");
    this.prefersDark.addEventListener("change", () => this.#render());
    addEventListener("hashchange", () => this.#follow());
    addEventListener("popstate", () => this.#follow());
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  /**
   * Shows a profile, or the change to it from `base`. The search and the zoom stay.
   * @param {ProfileData} data
   * @param {ProfileData} [base]
   */
  setData(data, base) {
    this.#model = new Model(data, base ?? undefined);
    this.#kept.clear();
    this.element.hidden = false;
    this.#follow();
  }

  /** Each frame that is laid out, with its place in the browser's window. */
  boxes() {
    return [...this.callers.boxes(), ...this.flame.boxes()];
  }

  focus() {
    this.flame.element.focus({ preventScroll: true });
  }

  /**
   * @param {Partial<State>} changes
   * @param {boolean} isStep whether the Back button should undo it
   */
  change(changes, isStep = true) {
    this.state = { ...this.state, ...changes };
    this.#render();
    writeState(this.state, isStep);
  }

  /** @param {string} view */
  setView(view, func = "") {
    this.change({ view, function: func, zoom: "", callers: "" });
  }

  /** @param {number} [func] by default the frame pointed at, the zoomed one or the hottest */
  showFunction(func) {
    if (!this.#model) return;
    const { now, was } = this.#values(this.#model).functionSelf;
    func ||= (this.callers.cursor ?? this.flame.cursor ?? this.flame.zoom)?.func;
    func ||= now.reduce((best, _, i) => (now[i] + was[i] > now[best] + was[best] ? i : best), 0);
    if (func) this.setView("function", this.#model.functions[func].id);
  }

  /** Undoes one thing. */
  back() {
    if (this.state.zoom || this.state.callers) this.change({ zoom: "", callers: "" });
    else if (this.state.search) this.change({ search: "" }, false);
    else this.setView("");
  }

  toggleTheme() {
    this.change({ theme: this.#isDark() ? "light" : "dark" }, false);
  }

  /** @param {number} step */
  stepMatch(step) {
    if (!this.#model) return;
    const values = this.#values(this.#model);
    const [search, { root }] = [this.#search(values), this.#trees(values)];
    const boxes = this.#keep("matches", [search, root], () => search?.boxes(root) ?? []);
    const at = this.flame.zoom ? boxes.indexOf(this.flame.zoom) : -1;
    const next = boxes.at(at < 0 ? Math.min(step, 0) : (at + step) % boxes.length);
    if (!next) return;
    this.flame.cursor = next;
    this.change({ zoom: next.path }, at < 0);
  }

  /**
   * The result of `make`, which runs again only when an input has changed.
   * @template T
   * @param {string} name
   * @param {unknown[]} inputs
   * @param {() => T} make
   */
  #keep(name, inputs, make) {
    if (!this.#kept.get(name)?.inputs.every((input, i) => input === inputs[i]))
      this.#kept.set(name, { inputs, result: make() });
    return /** @type {T} */ (this.#kept.get(name)?.result);
  }

  /** @param {Model} model */
  #values(model) {
    const { measure, normalise } = this.state;
    return this.#keep("values", [measure, normalise], () => new Values(model, measure, !!normalise));
  }

  /** @param {Values} values */
  #search(values) {
    const { search } = this.state;
    const make = () => (search ? new Search(values, search) : undefined);
    return this.#keep("search", [values, search], make);
  }

  /** @param {Values} values */
  #trees(values) {
    const { view, function: id } = this.state;
    return this.#keep("trees", [values, view, id], () => {
      const found = view === "function" ? values.model.functions.findIndex((f) => f.id === id) : 0;
      const func = Math.max(found, 0);
      return {
        root: view === "inverted" ? invertedTree(values) : functionTree(values, func, false),
        callers: func ? functionTree(values, func, true) : undefined,
      };
    });
  }

  #isDark() {
    return this.state.theme ? this.state.theme === "dark" : this.prefersDark.matches;
  }

  /** @param {number} [func] is outlined wherever it is drawn */
  #mark(func) {
    for (const flame of [this.flame, this.callers]) {
      flame.look.marked = func;
      flame.draw();
    }
  }

  #follow() {
    this.state = readState();
    this.#render();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const onBody = event.target === document.body;
    const inside = event.target instanceof Node && this.element.contains(event.target);
    if (!this.#model || event.defaultPrevented || !(onBody || inside)) return;
    const startsMoving = onBody && event.key.startsWith("Arrow");
    const action = startsMoving ? () => this.focus() : this.controls.actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  }

  /**
   * "2 of 7", if the zoom is on a match that was stepped to.
   * @param {Search | undefined} search
   * @param {Box} zoom
   */
  #position(search, zoom) {
    const kept = this.#kept.get("matches");
    const boxes = /** @type {Box[]} */ (kept && kept.inputs[0] === search ? kept.result : []);
    const more = boxes.length === MAX_MATCHES ? "+" : "";
    return boxes.includes(zoom) ? `${boxes.indexOf(zoom) + 1} of ${boxes.length}${more}` : "";
  }

  #render() {
    const { state } = this;
    if (state.theme) document.documentElement.dataset.theme = state.theme;
    else delete document.documentElement.dataset.theme;
    if (!this.#model) return;
    const values = this.#values(this.#model);
    const search = this.#search(values);
    const { root, callers } = this.#trees(values);
    const zoom = root.find(state.zoom);
    const look = { dark: this.#isDark(), matches: search?.matches };

    this.controls.show(state, values, search, this.#position(search, zoom));
    this.#keep("legend", [values, look.dark], () => this.details.showLegend(values, look.dark));
    this.empty.hidden = Boolean(root.size);
    this.callers.element.hidden = this.divider.hidden = !callers;
    this.table.element.hidden = Boolean(state.table);
    if (!state.table) this.table.show({ ...look, values, sort: state.sort, chosen: root.func });
    if (callers) this.callers.show(callers.find(state.callers), look);
    else this.callers.cursor = undefined;
    this.flame.show(zoom, look);
    this.details.point(this.flame.cursor);
  }
}

/**
 * Puts a viewer in `host`, which it fills, and leaves it there as `host.viewer`.
 * @param {HTMLElement} host
 */
export function mount(host) {
  return Object.assign(host, { viewer: new Viewer(host) }).viewer;
}
