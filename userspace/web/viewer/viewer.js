// The viewer: it turns the state into what each part shows. `mount` is the way in.

import { Analysis } from "./analysis.js";
import { Controls } from "./controls.js";
import { Columns } from "./data.js";
import { Details } from "./details.js";
import { element } from "./dom.js";
import { Flame } from "./flame.js";
import { Model } from "./model.js";
import { Ruler } from "./ruler.js";
import { MAX_MATCHES } from "./search.js";
import { spanState } from "./selection.js";
import { Source } from "./source.js";
import { readState, writeState } from "./state.js";
import { Table } from "./table.js";
import { Tracks } from "./tracks.js";

/** @import { ProfileData } from "./data.js" */
/** @import { Span } from "./model.js" */
/** @import { State } from "./state.js" */
/** @import { Thread } from "./threads.js" */
/** @import { Box } from "./tree.js" */

/**
 * What the page around the viewer does in its place.
 * @typedef {object} HostPage
 * @property {(unixMs: number) => string} [clock] writes a time as "2031-05-04 14:03:07.200"
 * @property {(from: number, to: number) => void} [chooseRange] in Unix milliseconds
 * @property {boolean} [filtersLabels]
 * @property {{names: () => string[], choose: (name: string) => void}} [events] if it fetches one at a time
 */

const WAKEUP = "wakeup";

export class Viewer {
  /** @type {Analysis | undefined} */
  #analysis;
  /** @type {ProfileData | undefined} the latest to be set, which may still be being unpacked */
  #data;
  #frame = 0;
  /** @type {Box | undefined} the match that was last stepped to */
  #match;
  state = readState();

  /**
   * @param {HTMLElement} host
   * @param {HostPage} page
   */
  constructor(host, page) {
    this.page = page;
    this.controls = new Controls(this);
    this.details = new Details();
    const point = this.details.point.bind(this.details);
    this.flame = new Flame("Flame graph", false, { point, zoom: (box) => this.#zoom(box) });
    this.callers = new Flame("Callers", true, {
      point,
      zoom: (box) => this.change({ callers: box.path }),
    });
    this.table = new Table({
      change: (changes) => this.change(changes, false),
      choose: (func) => this.#chooseRow(func),
      point: (func) => this.#mark(func),
    });
    this.tracks = new Tracks({
      range: (span, isDone) => this.#setRange(span, isDone),
      magnify: (span) => this.change({ tracks: span ? Object.values(spanState(span)).join("_") : "" }),
      thread: (thread) => this.showThread(thread),
      say: (name, facts) => this.details.say(name, facts),
    });
    this.source = new Source();
    this.ruler = new Ruler();
    this.divider = element("div", "sv-divider", "↑ callers · callees ↓");
    this.empty = element("p", "sv-empty", "No samples");
    const graphs = element("div", "sv-graphs", this.callers.element, this.divider, this.ruler.element);
    graphs.append(this.empty, this.flame.element, this.source.element);
    const body = element("div", "sv-body", graphs, this.table.element);
    this.element = element("div", "sv", this.controls.element, this.tracks.element, body);
    this.element.append(this.details.element);
    this.element.hidden = true;
    host.replaceChildren(this.element);

    this.prefersDark = matchMedia("(prefers-color-scheme: dark)");
    this.prefersDark.addEventListener("change", () => this.#render());
    addEventListener("hashchange", () => this.#follow());
    addEventListener("popstate", () => this.#follow());
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  /**
   * Shows a profile, or with none, nothing. The search, the zoom and the filters stay.
   * @param {ProfileData} [data]
   */
  async setData(data) {
    this.#data = data;
    const columns = data && (await Columns.unpack(data.packed));
    if (data !== this.#data) return;
    this.#analysis = data && columns && new Analysis(new Model(data, columns), this.state);
    this.element.hidden = !data;
    this.#follow();
  }

  get timing() {
    return { start: this.#analysis?.model.side.start ?? 0, clock: this.page.clock };
  }

  /** The flags that would select what is shown, other than the range. */
  get selection() {
    const { focus, ignore, hide, normalize } = this.state;
    const tid = this.#analysis?.tid;
    return { focus, ignore, hide, normalize, match: tid ? [`tid=${tid}`] : [] };
  }

  /** Each frame that is laid out, with its place in the browser's window. */
  boxes() {
    return [...this.callers.boxes(), ...this.flame.boxes()];
  }

  focus() {
    const target = this.flame.element.hidden ? this.source : this.flame;
    target.element.focus({ preventScroll: true });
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
  showFunction(func, view = "function") {
    const analysis = this.#analysis;
    if (!analysis) return;
    const box = this.flame.element.hidden ? undefined : (this.callers.cursor ?? this.flame.cursor ?? this.flame.zoom);
    func ||= box?.func || analysis.func || analysis.hottest(view === "lines");
    if (func) this.setView(view, analysis.forest.functions[func].id);
  }

  /** Whether waits are shown, and who ended them was recorded too. */
  get hasWakers() {
    const analysis = this.#analysis;
    const names = this.page.events?.names() ?? analysis?.model.measures.map(({ type }) => type) ?? [];
    const shown = analysis?.values.measure?.series.name ?? "";
    return names.includes(WAKEUP) && ["off-cpu", "wall", WAKEUP].includes(shown);
  }

  /** Among a function's callees under `wakeup` are the stacks that ended its waits. */
  showWakers() {
    if (!this.hasWakers) return;
    const { events } = this.page;
    this.showFunction();
    if (events) events.choose(WAKEUP);
    else this.change({ measure: WAKEUP }, false);
  }

  /** @param {Thread} [thread] */
  showThread(thread) {
    const leavesChart = !thread && this.state.view === "chart";
    this.change({ thread: String(thread?.tid ?? ""), ...(leavesChart && { view: "" }) });
  }

  /** Undoes one thing. */
  back() {
    const { zoom, callers, search, view, from, to } = this.state;
    if (zoom || callers) this.change({ zoom: "", callers: "" });
    else if (search) this.change({ search: "" }, false);
    else if (view && !(view === "chart" && (from || to))) this.setView("");
    else if (from || to) this.change({ from: "", to: "" });
    else this.showThread();
  }

  toggleTheme() {
    this.change({ theme: this.#isDark() ? "light" : "dark" }, false);
  }

  /** @param {number} step */
  stepMatch(step) {
    if (this.state.view === "chart" || this.state.view === "lines") this.setView("");
    const boxes = this.#analysis?.matches ?? [];
    const at = this.flame.zoom ? boxes.indexOf(this.flame.zoom) : -1;
    this.#match = boxes.at(at < 0 ? Math.min(step, 0) : (at + step) % boxes.length);
    if (!this.#match) return;
    this.flame.cursor = this.#match;
    this.change({ zoom: this.#match.path }, at < 0);
  }

  /** @param {Box} box in time order, its time becomes the range */
  #zoom(box) {
    if (box.start === undefined) return this.change({ zoom: box.path });
    // A sample is taken at the end of the time that it stands for.
    const span = { from: box.start + 1, to: box.start + box.size + 1 };
    this.#setRange(box.parent ? span : undefined, true);
  }

  /** @param {number} func */
  #chooseRow(func) {
    this.showFunction(func, this.#analysis?.by === "line" || this.state.view === "lines" ? "lines" : "function");
  }

  /**
   * @param {Span | undefined} span
   * @param {boolean} isDone whether the drag has ended
   */
  #setRange(span, isDone) {
    const { chooseRange } = this.page;
    cancelAnimationFrame(this.#frame);
    this.state = { ...this.state, ...spanState(span) };
    if (isDone && !chooseRange) return this.change({});
    this.#frame = requestAnimationFrame(() => this.#render());
    if (!isDone || !span) return;
    // The range is the page's, and must not get into the URL as the viewer's too.
    cancelAnimationFrame(this.#frame);
    this.#render();
    this.state = { ...this.state, ...spanState() };
    const { start } = this.timing;
    chooseRange?.(Math.floor((start + span.from) / 1000), Math.ceil((start + span.to) / 1000));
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
    if (!this.#analysis || event.defaultPrevented || !(onBody || inside)) return;
    const startsMoving = onBody && event.key.startsWith("Arrow");
    const action = startsMoving ? () => this.focus() : this.controls.actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  }

  /**
   * "2 of 7", if the zoom is on a match that was stepped to.
   * @param {Analysis} analysis
   * @param {Box} zoom
   */
  #position(analysis, zoom) {
    const boxes = zoom === this.#match ? analysis.matches : [];
    const more = boxes.length === MAX_MATCHES ? "+" : "";
    return boxes.includes(zoom) ? `${boxes.indexOf(zoom) + 1} of ${boxes.length}${more}` : "";
  }

  #render() {
    const { state } = this;
    const analysis = this.#analysis;
    if (state.theme) document.documentElement.dataset.theme = state.theme;
    else delete document.documentElement.dataset.theme;
    if (!analysis) return;
    analysis.state = state;
    const { values, search, trees, labels, func } = analysis;
    const [zoom, callers] = [trees.root.find(state.zoom), trees.callers?.find(state.callers)];
    const look = { dark: this.#isDark(), matches: search?.matches };

    this.controls.show(state, values, search, this.#position(analysis, zoom));
    this.controls.showChoice(analysis.threads?.byTid.get(analysis.tid), analysis.problems);
    analysis.keep("legend", [values.forest, values.isDiff, look.dark], () => this.details.showLegend(values, look.dark));
    this.table.element.hidden = Boolean(state.table);
    this.#renderTracks(analysis);
    this.#renderGraphs(analysis, zoom, callers, look);
    if (state.table) return;
    const within = [zoom, callers].find((box) => box?.parent);
    const [grouping, { sort, sums }] = [analysis.grouping(analysis.by), state];
    this.table.show({ ...look, values, grouping, labels, within, sort, sums, chosen: func });
  }

  /** @param {Analysis} analysis */
  #renderTracks({ threads, forest, model, magnified, values, tid }) {
    const whole = magnified ?? model.span;
    this.tracks.element.hidden = !threads?.list.length;
    if (!threads || !whole) return;
    const [range, isMagnified] = [values.choice.span, Boolean(magnified)];
    const [timing, dark] = [this.timing, this.#isDark()];
    this.tracks.show({ threads, forest, timing, whole, isMagnified, range, tid, dark });
    this.tracks.magnify.hidden ||= Boolean(this.page.chooseRange);
  }

  /**
   * @param {Analysis} analysis
   * @param {Box} zoom
   * @param {Box | undefined} callers
   * @param {import("./flame.js").Look} look
   */
  #renderGraphs(analysis, zoom, callers, look) {
    const { values, view, func } = analysis;
    const showsLines = view === "lines" && func > 0;
    this.empty.hidden = showsLines || Boolean(zoom.now || zoom.was);
    this.callers.element.hidden = this.divider.hidden = !callers;
    this.ruler.element.hidden = zoom.start === undefined;
    this.flame.element.hidden = showsLines;
    this.source.element.hidden = !showsLines;
    if (zoom.start !== undefined)
      this.ruler.show(this.timing, { from: zoom.start, to: zoom.start + zoom.size });
    if (callers) this.callers.show(callers, look);
    else this.callers.cursor = undefined;
    if (showsLines)
      analysis.keep("source", [values, func], () => this.source.show(values, analysis.grouping("line"), func));
    else this.flame.show(zoom, look);
    this.details.timing = this.timing;
    this.details.point(showsLines ? undefined : this.flame.cursor);
  }
}

/**
 * Puts a viewer in `host`, which it fills, and leaves it there as `host.viewer`.
 * @param {HTMLElement} host
 * @param {HostPage} page
 */
export function mount(host, page = {}) {
  return Object.assign(host, { viewer: new Viewer(host, page) }).viewer;
}
