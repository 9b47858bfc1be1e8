// The agent's page: it turns the state into requests, and the answers into charts and a flame graph.

import { hasToken, keepToken, takeTokenFromLink, Unauthorized } from "./client.js";
import { gapsOf, Latest, Refused, request, requestJson } from "./client.js";
import { Clock, roundStep } from "./clock.js";
import { PageControls } from "./controls.js";
import { HEAT_SECONDS, HeatMap } from "./heatmap.js";
import { showKills } from "./kills.js";
import { part } from "./parts.js";
import { loadState, middleOf, saveState, unixSeconds } from "./state.js";
import { Timeline } from "./timeline.js";
import { Watch } from "./watch.js";

/** @import { Query } from "./client.js" */
/** @import { Kill } from "./kills.js" */
/** @import { PageState, Range } from "./state.js" */
/** @import { Status } from "./watch.js" */

/* global smolderViewer */

const REFRESH = 2500;
// Looking at a week's timeline must not set off a week's flame graph.
const UNASKED_LENGTH = 36e5;
// A sample reaches the agent's history within this long.
const LATENESS = 2000;
/**
 * A wait that goes on may be reported only when its window closes; without a waker, a window later.
 * @type {Record<string, number>}
 */
const WAIT_LATENESS = { "off-cpu": 10e3, wall: 10e3, wakeup: 20e3 };

export class App {
  state = loadState();
  #sources = {
    timeline: new Latest("timeline"),
    heat: new Latest("timeline"),
    profile: new Latest("profile"),
    kills: new Latest("oom-kills"),
    labels: new Latest("labels"),
  };
  /** @type {{query: Query, data: unknown, from: number} | undefined} what the viewer holds */
  #shown;
  /** The agent's time when the latest load began. */
  #loadedAt = 0;
  #loading = 0;
  #hasFailed = false;
  /** Why the latest action failed. */
  #error = "";
  /** @type {{name: string, offset: number} | undefined} the chosen zone, once the agent knows it */
  #zone;

  /** @param {Status} status */
  constructor(status) {
    this.watch = new Watch(status);
    /** @type {(range: Range, isBase: boolean, heat: number) => void} */
    const choose = ({ from, to }, isBase, heat) =>
      this.change({ [isBase ? "base" : "range"]: { from, to }, view: this.view, heat });
    this.viewer = smolderViewer.mount(part("viewer"), {
      clock: (time) => this.clock.text(time),
      chooseRange: (from, to) => choose({ from, to }, false, 0),
      filtersLabels: true,
      events: { names: () => this.events.map(({ name }) => name), choose: (event) => this.change({ event }) },
    });
    this.controls = new PageControls(this);
    const [first, second] = part("charts").querySelectorAll("canvas");
    this.timeline = new Timeline(first, part("tip"), (range, isBase) => choose(range, isBase, 0));
    this.heatMap = new HeatMap(second, part("tip"), (range, isBase) =>
      choose(range, isBase, middleOf(this.detail)),
    );

    const redraw = () => [this.timeline, this.heatMap].forEach((chart) => chart.draw());
    new MutationObserver(redraw).observe(document.documentElement, { attributes: true });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
    addEventListener("popstate", () =>
      this.attempt(async () => {
        if (part("app").hidden) return;
        await takeTokenFromLink();
        this.state = loadState();
        await this.#load();
      }),
    );
    this.attempt(() => this.#load());
    this.#keepWatch();
  }

  get status() {
    return this.watch.status;
  }

  /** @returns {Range} what the timeline covers */
  get view() {
    const { state, status } = this;
    if (state.view) return state.view;
    const now = this.#loadedAt || status.now_ms;
    const to = now - (now % 1000);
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
    const to = Math.ceil(Math.min(end, this.#loadedAt) / 1000) * 1000;
    return { from: to - length, to };
  }

  get comparing() {
    const { base } = this.state;
    return Boolean(base && (base.from !== this.range.from || base.to !== this.range.to));
  }

  /** Those that are sampled now, and then those that only history has. */
  get events() {
    const { events, store } = this.status;
    return [...events, ...store.events.filter(({ name }) => !events.some((each) => each.name === name))];
  }

  get event() {
    const name = this.state.event || this.events[0].name;
    return this.events.find((event) => event.name === name) ?? { name, unit: "", period: 0 };
  }

  get clock() {
    const { zone, utc_offset } = this.status;
    const chosen = this.#zone?.name === this.state.zone ? this.#zone : undefined;
    return new Clock(chosen?.name ?? zone, chosen?.offset ?? utc_offset * 1000);
  }

  /** @param {Partial<PageState>} changes */
  change(changes) {
    this.state = { ...this.state, ...changes };
    saveState(this.state);
    this.attempt(async () => {
      // At once: an agent that hangs must not leave the old graph looking like the new range's.
      this.controls.show();
      this.#markStale(true);
      await this.watch.ask();
      await this.#load();
    });
  }

  /**
   * Runs an action, and shows why if it fails.
   * @param {() => unknown} action
   */
  async attempt(action) {
    this.#error = "";
    await this.#guard(action);
  }

  /** @param {() => unknown} action */
  async #guard(action) {
    try {
      await action();
    } catch (error) {
      if (error instanceof Unauthorized) signIn();
      else if (error instanceof TypeError) this.#error = `No answer: ${error.message}`;
      else if (error instanceof Error && error.name !== "AbortError") this.#error = error.message;
    }
    this.#warn();
  }

  async labels() {
    return (await this.#sources.labels.get(this.#query(this.view), this.#version(this.view))).data;
  }

  /** Saves what the viewer shows. */
  async download() {
    if (!this.#shown) return;
    const { query, from } = this.#shown;
    const { selection } = this.viewer;
    const match = [query.match ?? [], selection.match].flat();
    const response = await request("profile", { ...query, ...selection, match });
    const stamp = this.clock.text(from).slice(0, 19).replace(/\W/g, "");
    const href = URL.createObjectURL(await response.blob());
    const download = `${this.status.host}-${stamp}.pb.gz`;
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 6e4);
  }

  #warn() {
    const notices = this.watch.notices((time) => this.clock.text(time).slice(0, 19));
    const problems = [this.watch.isSilent ? "" : this.#error, ...notices].filter(Boolean);
    part("problem").textContent = problems.join("\n");
    part("problem").hidden = !problems.length;
  }

  /** @param {Range} range */
  #query({ from, to }) {
    const { match } = this.state;
    return { from: unixSeconds(from), to: unixSeconds(to), match, event: this.event.name };
  }

  /** @param {Range} range whether it could still gain samples when it was last loaded */
  #isUnderWay({ to }) {
    return to + LATENESS + (WAIT_LATENESS[this.event.name] ?? 0) > this.#loadedAt;
  }

  /** @param {Range} range its answers hold for as long as this stays the same */
  #version(range) {
    return this.#isUnderWay(range) ? this.#loadedAt : this.status.started_ms;
  }

  async #keepWatch() {
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, REFRESH));
      if (document.hidden || part("app").hidden) continue;
      const before = this.status;
      await this.#guard(() => this.watch.ask());
      if (this.watch.isSilent || this.#loading) continue;
      if (this.#hasFailed) this.attempt(() => this.#load());
      else if (this.status.started_ms !== before.started_ms || this.#isDue()) this.#guard(() => this.#load());
    }
  }

  /** Keeps up with the present: seldom where that is costly, and never under the pointer. */
  #isDue() {
    const { state, view, range } = this;
    const age = this.status.now_ms - this.#loadedAt;
    const chosen = [state.range, state.base].filter((each) => each && this.#isUnderWay(each));
    if (chosen.some((each) => each && each.to + LATENESS <= this.status.now_ms)) return true;
    if (document.querySelector("canvas:hover, #viewer:hover")) return false;
    const moving = chosen.length ? range : this.#isUnderWay(view) ? view : undefined;
    return Boolean(moving && age >= Math.max((moving.to - moving.from) / 30, 2 * REFRESH));
  }

  /** An unknown zone in a link would show times in another zone under its name. */
  async #checkZone() {
    const name = this.state.zone;
    if (!name || name === this.#zone?.name) return;
    try {
      const { text, time_ms } = await requestJson("time", { zone: name });
      this.#zone = { name, offset: Date.parse(`${text.slice(0, 23)}Z`) - time_ms };
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      this.#error = `Showing the host's time: ${error.message}`;
      this.state.zone = "";
      saveState(this.state, false);
    }
  }

  async #load() {
    this.#loadedAt = this.status.now_ms;
    this.#hasFailed = false;
    this.#loading++;
    try {
      if (this.watch.isSilent) throw new Error("The agent does not answer.");
      await this.#checkZone();
      this.controls.show();
      await Promise.all([this.#loadProfile(), this.#loadTimeline(), this.#loadHeat()]);
    } catch (error) {
      if (error instanceof Error && error.name === "AbortError") return;
      // Asking again will not mend a request that was wrong.
      this.#hasFailed = !(error instanceof Refused);
      if (JSON.stringify(this.#shown?.query) !== JSON.stringify(this.#profileQuery())) await this.#showProfile();
      else this.#markStale(false);
      throw error;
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
    const [{ data }, kills] = await Promise.all([
      this.#sources.timeline.get(query, this.#version(view)),
      this.#loadKills(view),
    ]);
    this.timeline.show(data, { ...this.#marks(), detail, kills: kills.map(({ time_ms }) => time_ms) });
    showKills(this, kills);
    this.controls.showLegend(data, this.timeline.coloursOf(data.series));
  }

  /**
   * @param {Range} range
   * @returns {Promise<Kill[]>}
   */
  async #loadKills(range) {
    if (!this.events.some(({ gauge }) => gauge)) return [];
    const query = { from: unixSeconds(range.from), to: unixSeconds(range.to) };
    return (await this.#sources.kills.get(query, this.#version(range))).data.kills;
  }

  async #loadHeat() {
    const { detail } = this;
    const step = this.#period() > 20 ? "50ms" : "20ms";
    const { data } = await this.#sources.heat.get({ ...this.#query(detail), step }, this.#version(detail));
    this.heatMap.show(data, this.#marks());
    this.controls.showScale(data);
  }

  /** @returns {Query} */
  #profileQuery() {
    const base = this.comparing ? this.state.base : undefined;
    const against = base && { base_from: unixSeconds(base.from), base_to: unixSeconds(base.to) };
    return { ...this.#query(this.range), ...against };
  }

  async #loadProfile() {
    const [query, { range }] = [this.#profileQuery(), this];
    const version = [range, this.state.base ?? range].map((each) => this.#version(each));
    if (JSON.stringify(query) !== JSON.stringify(this.#shown?.query)) this.#markStale(true);
    const { data, headers } = await this.#sources.profile.get({ ...query, format: "viewer" }, version);
    this.controls.showCoverage(headers, data.comments);
    Object.assign(data, { event: query.event, gaps: gapsOf(headers, "Smolder") });
    await this.#showProfile({ query, data, from: range.from });
  }

  /** @param {{query: Query, data: any, from: number}} [shown] */
  async #showProfile(shown) {
    const isNew = shown?.data !== this.#shown?.data;
    this.#shown = shown;
    if (isNew) await this.viewer.setData(shown?.data);
    if (shown === this.#shown) this.#markStale(false);
  }

  /** @param {boolean} isStale whether the viewer holds another range than the captions name */
  #markStale(isStale) {
    part("viewer").classList.toggle("stale", isStale);
    part("download").disabled = isStale || !this.#shown;
    part("failed").hidden = isStale || Boolean(this.#shown);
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
}

async function start() {
  addEventListener("hashchange", async () => {
    if (part("app").hidden && (await takeTokenFromLink())) location.reload();
  });
  await takeTokenFromLink();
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
