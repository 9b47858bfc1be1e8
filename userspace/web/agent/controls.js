// The page's fields, buttons and captions: what they show, and what using them changes.

import { rateOf, shortNumber } from "./chart.js";
import { gapsOf, requestJson } from "./client.js";
import { lengthText } from "./clock.js";
import { HEAT_SECONDS, heatPeak } from "./heatmap.js";
import { LogField } from "./logline.js";
import { newButton, part } from "./parts.js";
import { middleOf, rangeAround } from "./state.js";
import { seriesName } from "./timeline.js";

/** @import { App } from "./app.js" */
/** @import { Steps } from "./chart.js" */

/* global smolderViewer */

// The agent lists no more than these.
const GAPS_LISTED = 100;
const USUAL_LABELS = ["service", "process", "pid", "thread", "tid", "container", "pod", "namespace", "cgroup"];

/**
 * @param {string} key
 * @param {string} value
 */
function matcherFor(key, value) {
  return `${key}=${/^[\w./:-]+$/.test(value) ? value : `"${value.replace(/["\\]/g, "\\$&")}"`}`;
}

/**
 * @param {string} id
 * @param {string[][]} choices values and their captions
 * @param {string} chosen
 */
function offer(id, choices, chosen) {
  smolderViewer.offerOptions(/** @type {HTMLSelectElement} */ (document.getElementById(id)), choices, chosen);
}

/**
 * What a caption adds if some of its range was not recorded.
 * @param {Headers} headers of a profile
 * @param {string} prefix
 */
function missingText(headers, prefix) {
  const gaps = gapsOf(headers, prefix);
  const sum = gaps.reduce((all, { from, to }) => all + to - from, 0);
  if (!sum) return "";
  if (!Number(headers.get(`${prefix}-Recorded-Ms`))) return "not recorded";
  return `${gaps.length < GAPS_LISTED ? "" : "over "}${lengthText(sum)} not recorded`;
}

export class PageControls {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.logField = new LogField(app);
    /** @type {(id: string, type: string, action: () => unknown) => void} */
    const on = (id, type, action) =>
      part(id).addEventListener(type, (event) => {
        if (type === "submit") event.preventDefault();
        app.attempt(action);
      });
    for (const key of ["event", "by", "zone"])
      on(key, "change", () => app.change({ [key]: part(key).value }));
    on("last", "change", () =>
      app.change({ last: Number(part("last").value), view: undefined, range: undefined, heat: 0 }),
    );
    on("earlier", "click", () => this.#move(-0.5, 1));
    on("later", "click", () => this.#move(0.5, 1));
    on("wider", "click", () => this.#move(0, 3));
    on("heat-earlier", "click", () => this.#moveHeat(-0.75));
    on("heat-later", "click", () => this.#moveHeat(0.75));
    on("zoom", "click", () => {
      const { from, to } = app.range;
      app.change({ view: rangeAround((from + to) / 2, Math.max((to - from) * 1.2, 2000)) });
    });
    on("compare", "click", () =>
      app.change(app.state.base ? { base: undefined } : { base: app.range, view: app.view }),
    );
    on("download", "click", () => app.download());
    on("filter", "submit", () => this.#addMatcher());
    on("matcher", "focus", () => this.#suggest());
  }

  /**
   * @param {number} shift in lengths of the view
   * @param {number} growth
   */
  #move(shift, growth) {
    const { view, status } = this.app;
    const length = Math.min((view.to - view.from) * growth, 366 * 864e5);
    const middle = Math.min(middleOf(view) + shift * length, status.now_ms - length / 2);
    this.app.change({ view: rangeAround(middle, length) });
  }

  /** @param {number} shift in widths of the heat map */
  #moveHeat(shift) {
    const { detail, view } = this.app;
    this.app.change({ view, heat: middleOf(detail) + shift * HEAT_SECONDS * 1000 });
  }

  async #addMatcher() {
    const text = part("matcher").value.trim();
    if (!text) return;
    // A bad one is refused here, while it can still be edited.
    await requestJson("labels", { match: text, from: "-1s" });
    part("matcher").value = "";
    this.#filterBy(text);
  }

  /** @param {string} matcher */
  #filterBy(matcher) {
    this.app.change({ match: [...new Set([...this.app.state.match, matcher])] });
  }

  async #suggest() {
    /** @type {Record<string, {value: string}[]>} */
    const labels = await this.app.labels();
    const options = Object.entries(labels).flatMap(([key, values]) =>
      values.map(({ value }) => new Option("", matcherFor(key, value))),
    );
    part("suggestions").replaceChildren(...options);
  }

  show() {
    const { state, status, clock, range } = this.app;
    const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
    const zones = [...new Set(["UTC", own])].filter((zone) => zone !== status.zone);
    document.title = `${status.host} - smolder`;
    part("host").textContent = status.host;
    const hostTime = status.zone.startsWith("/") ? "Host time" : `Host time (${status.zone})`;
    offer("zone", [["", hostTime], ...zones.map((zone) => [zone, zone])], state.zone);
    offer("by", USUAL_LABELS.map((key) => [key, `by ${key}`]), state.by);
    offer("event", this.app.events.map(({ name }) => [name, name]), this.app.event.name);
    part("event").hidden = part("event").childElementCount < 2;
    part("last").value = state.view ? "" : String(state.last);
    part("chips").replaceChildren(
      ...state.match.map((matcher) =>
        newButton(`× ${matcher}`, "Remove this filter", () =>
          this.app.change({ match: state.match.filter((each) => each !== matcher) }),
        ),
      ),
    );
    const [shown, base] = [range, state.base ?? range].map((each) => clock.rangeText(each));
    if (part("range").textContent !== shown) part("range-missing").textContent = "";
    if (!state.base) part("base-missing").textContent = "";
    part("range").textContent = shown;
    part("base").textContent = `against ${base.replace(shown.slice(0, 11), "")}`;
    part("base").hidden = !state.base;
    part("zoom").disabled = !state.range;
    part("compare").textContent = state.base ? "Stop comparing" : "Compare";
    part("hint").textContent = this.#hint();
    this.logField.show();
  }

  /**
   * @param {Headers} headers of the profile that is shown
   * @param {string[]} comments its own
   */
  showCoverage(headers, comments) {
    const { viewer } = this.app;
    const missing = missingText(headers, "Smolder");
    part("range-missing").textContent = missing;
    part("base-missing").textContent = missingText(headers, "Smolder-Base");
    // The agent's comments say which filter left nothing.
    viewer.empty.textContent =
      missing === "not recorded" ? "Nothing was recorded in this range" : ["No samples", ...comments].join("\n");
  }

  #hint() {
    const { state, status, range, comparing, clock } = this.app;
    if (state.base && !comparing) return "Now drag over the range to compare with it.";
    if (range.from > status.now_ms) return "That is in the future. Is the time zone right?";
    if (range.to <= (status.store.from_ms ?? 0))
      return `History starts at ${clock.text(status.store.from_ms ?? 0).slice(0, 19)}.`;
    return state.range ? "" : "Drag on either chart to choose a range.";
  }

  /**
   * @param {Steps} data
   * @param {string[]} colours
   */
  showLegend(data, colours) {
    const { unit } = rateOf(data);
    part("measure").textContent = unit === "cores" ? "CPU cores" : `${data.event}, ${unit}`;
    const entries = data.series.map((series, index) => {
      const matcher = matcherFor(this.app.state.by, series.name ?? "");
      const entry = newButton(seriesName(series), "Show only this", () => this.#filterBy(matcher));
      entry.disabled = series.name === null;
      entry.style.setProperty("--swatch", colours[index]);
      return entry;
    });
    const gaps = Object.assign(document.createElement("span"), { className: "gaps", textContent: "not recorded" });
    part("legend").replaceChildren(...entries, ...(data.gaps.length ? [gaps] : []));
  }

  /** @param {Steps} data */
  showScale(data) {
    const { factor, unit } = rateOf(data);
    const peak = heatPeak(data) * factor;
    part("scale").textContent = peak
      ? `A cell is ${lengthText(data.step_ms)}; the strongest is ${shortNumber(peak)} ${unit}.`
      : `No samples in ${data.gaps.length ? "what was recorded of " : ""}this minute.`;
  }
}
