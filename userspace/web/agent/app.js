// The agent's page: it turns the state into requests, and the answers into charts and a flame graph.

import { hasToken, keepToken, takeTokenFromLink, Unauthorized } from "./client.js";
import { Latest, request, requestJson } from "./client.js";
import { Clock, roundStep } from "./clock.js";
import { PageControls } from "./controls.js";
import { HEAT_SECONDS, HeatMap } from "./heatmap.js";
import { part } from "./parts.js";
import { loadState, middleOf, saveState, unixSeconds } from "./state.js";
import { Timeline } from "./timeline.js";

/** @import { PageState, Range } from "./state.js" */

/**
 * @typedef {object} Status the answer of /api/v1/status
 * @property {string} host
 * @property {number} now_ms
 * @property {string} zone
 * @property {number} utc_offset
 * @property {{name: string, unit: string, period: number}[]} events
 * @property {string[]} problems
 * @property {{from_ms: number | null}} store
 */

/* global smolderViewer */

const REFRESH = 5000;
// Looking at a week's timeline must not set off a week's flame graph.
const UNASKED_LENGTH = 36e5;

export class App {
  state = loadState();
  #sources = {
    timeline: new Latest("timeline"),
    heat: new Latest("timeline"),
    profile: new Latest("profile"),
    base: new Latest("profile"),
    labels: new Latest("labels"),
  };
  /** @type {unknown[]} */
  #viewed = [];
  #loading = 0;
  #waited = 0;

  /** @param {Status} status */
  constructor(status) {
    this.status = status;
    this.viewer = smolderViewer.mount(part("viewer"));
    this.controls = new PageControls(this);
    /** @type {(range: Range, isBase: boolean, heat: number) => void} */
    const choose = ({ from, to }, isBase, heat) =>
      this.change({ [isBase ? "base" : "range"]: { from, to }, view: this.view, heat });
    const [first, second] = part("charts").querySelectorAll("canvas");
    this.timeline = new Timeline(first, part("tip"), (range, isBase) => choose(range, isBase, 0));
    this.heatMap = new HeatMap(second, part("tip"), (range, isBase) =>
      choose(range, isBase, middleOf(this.detail)),
    );

    const redraw = () => [this.timeline, this.heatMap].forEach((chart) => chart.draw());
    new MutationObserver(redraw).observe(document.documentElement, { attributes: true });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
    addEventListener("popstate", () => {
      takeTokenFromLink();
      this.state = loadState();
      this.attempt(() => this.#load());
    });
    setInterval(() => this.#follow(), REFRESH);
    this.attempt(() => this.#load());
  }

  /** @returns {Range} what the timeline covers */
  get view() {
    const { state, status } = this;
    if (state.view) return state.view;
    const to = status.now_ms - (status.now_ms % 1000);
    // A young agent's history would be a sliver at the right edge.
    const age = Math.max(Math.ceil((to - (status.store.from_ms ?? to)) / 1000), HEAT_SECONDS);
    return { from: to - Math.min(state.last, age) * 1000, to };
  }

  /** @returns {Range} what the flame graph covers */
  get range() {
    const { from, to } = this.view;
    return this.state.range ?? { from: Math.max(from, to - UNASKED_LENGTH), to };
  }

  /** @returns {Range} what the heat map covers */
  get detail() {
    const { heat, range } = this.state;
    const length = HEAT_SECONDS * 1000;
    const end = heat || range ? (heat || middleOf(this.range)) + length / 2 : this.view.to;
    const to = Math.ceil(Math.min(end, this.status.now_ms) / 1000) * 1000;
    return { from: to - length, to };
  }

  get comparing() {
    const { base } = this.state;
    return Boolean(base && (base.from !== this.range.from || base.to !== this.range.to));
  }

  get event() {
    const { events } = this.status;
    const name = this.state.event || events[0].name;
    return events.find((event) => event.name === name) ?? { name, unit: "", period: 0 };
  }

  get clock() {
    return new Clock(this.state.zone || this.status.zone, this.status.utc_offset * 1000);
  }

  /** @param {Partial<PageState>} changes */
  change(changes) {
    this.state = { ...this.state, ...changes };
    saveState(this.state);
    this.attempt(() => this.#reload());
  }

  /**
   * Runs an action, and shows why if it fails.
   * @param {() => unknown} action
   */
  async attempt(action) {
    try {
      await action();
    } catch (error) {
      if (error instanceof Unauthorized) signIn();
      else if (error instanceof TypeError) this.#warn([`No answer: ${error.message}`]);
      else if (error instanceof Error && error.name !== "AbortError") this.#warn([error.message]);
    }
  }

  labels() {
    return this.#sources.labels.get(this.#query(this.view));
  }

  async download() {
    const base = this.comparing ? this.state.base : undefined;
    const against = base && { base_from: unixSeconds(base.from), base_to: unixSeconds(base.to) };
    const response = await request("profile", { ...this.#query(this.range), ...against });
    const stamp = this.clock.text(this.range.from).slice(0, 19).replace(/\W/g, "");
    const href = URL.createObjectURL(await response.blob());
    const download = `${this.status.host}-${stamp}.pb.gz`;
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 6e4);
  }

  /** @param {string[]} problems */
  #warn(problems) {
    part("problem").textContent = problems.join("\n");
    part("problem").hidden = !problems.length;
  }

  /** @param {Range} range */
  #query({ from, to }) {
    const { match } = this.state;
    return { from: unixSeconds(from), to: unixSeconds(to), match, event: this.event.name };
  }

  /** Keeps up with the present: seldom where that is costly, and never under the pointer. */
  #follow() {
    const busy = this.#loading || document.querySelector("canvas:hover, #viewer:hover");
    this.#waited += REFRESH;
    if (this.state.view || document.hidden || busy || part("app").hidden) return;
    if (this.#waited >= (this.view.to - this.view.from) / 30) this.attempt(() => this.#reload());
  }

  async #reload() {
    this.#waited = 0;
    this.status = await requestJson("status", {});
    await this.#load();
  }

  async #load() {
    this.#warn(this.status.problems);
    this.controls.show();
    this.#loading++;
    try {
      await Promise.all([this.#loadProfile(), this.#loadTimeline(), this.#loadHeat()]);
    } finally {
      this.#loading--;
    }
  }

  #marks() {
    const range = this.range.from > this.view.from ? this.range : this.state.range;
    return { clock: this.clock, range, base: this.state.base };
  }

  /** The milliseconds between two samples of one busy CPU, or 0 if the event is not timed. */
  #period() {
    return this.event.name === "cpu-clock" ? this.event.period / 1e6 : 0;
  }

  async #loadTimeline() {
    const { view, detail } = this;
    // A step that holds few samples shows mostly noise.
    const step = roundStep(Math.max((view.to - view.from) / 300, this.#period() * 8));
    const whole = { from: view.from - (view.from % step), to: view.to };
    const query = { ...this.#query(whole), step: `${step}ms`, by: this.state.by };
    const data = await this.#sources.timeline.get(query);
    this.timeline.show(data, { ...this.#marks(), detail });
    this.controls.showLegend(data, this.timeline.coloursOf(data.series));
  }

  async #loadHeat() {
    const step = this.#period() > 20 ? "50ms" : "20ms";
    const data = await this.#sources.heat.get({ ...this.#query(this.detail), step });
    this.heatMap.show(data, this.#marks());
    this.controls.showScale(data);
  }

  async #loadProfile() {
    const { base } = this.state;
    /** @type {(source: Latest, range: Range) => Promise<any>} */
    const get = (source, range) => source.get({ ...this.#query(range), format: "viewer" });
    part("viewer").classList.add("stale");
    const [data, baseData] = await Promise.all([
      get(this.#sources.profile, this.range),
      base && this.comparing ? get(this.#sources.base, base) : undefined,
    ]);
    part("viewer").classList.remove("stale");
    // Without its start, which the viewer would print in the browser's zone, not the chosen one.
    if (data !== this.#viewed[0] || baseData !== this.#viewed[1])
      this.viewer.setData({ ...data, start: 0 }, baseData);
    this.#viewed = [data, baseData];
  }
}

function signIn() {
  part("app").hidden = true;
  part("sign-in").hidden = false;
  part("refused").hidden = !hasToken();
  part("token").focus();
  part("sign-in").onsubmit = (event) => {
    event.preventDefault();
    keepToken(part("token").value);
    location.reload();
  };
  onhashchange = () => takeTokenFromLink() && location.reload();
}

async function start() {
  takeTokenFromLink();
  part("app").hidden = false;
  try {
    new App(await requestJson("status", {}));
  } catch (error) {
    if (error instanceof Unauthorized) return signIn();
    part("problem").textContent = String(error);
    part("problem").hidden = false;
  }
}

start();
