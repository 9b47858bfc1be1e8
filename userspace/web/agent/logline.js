// The field for a pasted line of a log. The agent does the reading, as it does for `query --log`.

import { requestJson } from "./client.js";
import { parseLength } from "./clock.js";
import { newButton, part } from "./parts.js";
import { middleOf, rangeAround, unixSeconds } from "./state.js";

/** @import { App } from "./app.js" */
/** @import { Range } from "./state.js" */

/**
 * @typedef {object} Reading one thing that a line can mean, from /api/v1/log
 * @property {number} time_ms
 * @property {number} length_ms
 * @property {number} from_ms
 * @property {number} to_ms
 * @property {string} text
 */

// Even if each character is escaped, the request stays within what the agent takes.
const LONGEST_LINE = 4000;
const RECENT = 9e5;
// Around a trace's samples: it may still go on, and other events have samples at other times.
const TRACE_MARGIN = 5000;

export class LogField {
  /** @type {Range | undefined} what the explanation below the field is about */
  #explained;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    part("jump").addEventListener("submit", (event) => {
      event.preventDefault();
      app.attempt(() => this.#read());
    });
    part("when").addEventListener("paste", (event) => {
      event.preventDefault();
      part("when").value = event.clipboardData?.getData("text").replace(/\s+/g, " ").trim() ?? "";
      app.attempt(() => this.#read());
    });
  }

  /** Takes the explanation away once the page has moved on. */
  show() {
    const { range } = this.app.state;
    if (range?.from !== this.#explained?.from || range?.to !== this.#explained?.to)
      part("understood").hidden = true;
  }

  async #read() {
    const line = part("when").value.trim().slice(0, LONGEST_LINE);
    part("understood").hidden = true;
    if (!line) return;
    /** @type {{readings: Reading[], trace_id: string | null}} */
    const { readings, trace_id: id } = await requestJson("log", { line, zone: this.app.state.zone });
    if (readings.length) await this.#choose(readings, readings[0], id);
    else if (id) await this.#find(id);
  }

  /**
   * A trace id by itself has no time, and its request may be anywhere in the history.
   * @param {string} id
   */
  async #find(id) {
    const { app } = this;
    await app.watch.ask();
    const { now_ms: now, started_ms, store } = app.status;
    const all = { from: store.from_ms ?? started_ms, to: now + 1 };
    // The recent past is the likeliest, and much quicker to search.
    const recent = { from: Math.max(all.from, now - RECENT), to: all.to };
    let range = await this.#extent(recent, id);
    if (all.from < recent.from && !(range && range.from > recent.from)) range = await this.#extent(all, id);
    if (!range) throw new Error(`No sample of ${app.event.name} in the history has the trace id ${id}.`);
    const view = this.#viewOf(range, middleOf(range));
    app.change({ range, view, heat: 0, match: this.#matchers(id) });
  }

  /**
   * @param {Range} range
   * @param {string} id
   * @returns {Promise<Range | undefined>} the part of it that holds the trace's samples
   */
  async #extent({ from, to }, id) {
    const query = { from: unixSeconds(from), to: unixSeconds(to), match: `trace_id=${id}` };
    const { from_ms, step_ms, series } = await requestJson("timeline", { ...query, event: this.app.event.name });
    /** @type {boolean[]} */
    const steps = series[0]?.values.map(Boolean) ?? [];
    if (!steps.includes(true)) return undefined;
    const [first, last] = [steps.indexOf(true), steps.lastIndexOf(true)];
    return { from: from_ms + first * step_ms - TRACE_MARGIN, to: from_ms + (last + 1) * step_ms + TRACE_MARGIN };
  }

  /**
   * @param {Range} range
   * @param {number} time
   * @returns {Range} for the timeline: the present one, if that holds the range
   */
  #viewOf({ from, to }, time) {
    const { view } = this.app;
    return from >= view.from && to <= view.to ? view : rangeAround(time, Math.max((to - from) * 4, 3e5));
  }

  /** @param {string | null} id replaces any trace id that is among the filters */
  #matchers(id) {
    const others = this.app.state.match.filter((matcher) => !matcher.startsWith("trace_id="));
    return id ? [...others, `trace_id=${id}`] : others;
  }

  /** @param {Reading} reading */
  #rangeOf({ time_ms, length_ms, from_ms, to_ms }) {
    if (length_ms) return { from: from_ms, to: to_ms };
    const length = parseLength(part("length").value);
    if (!(length >= 1)) throw new Error("Give the range's length as 900ms, 5s, 10m or 2h.");
    const shift = { before: -length / 2, after: length / 2 }[part("side").value] ?? 0;
    return rangeAround(time_ms + shift, length);
  }

  /**
   * Most programs that log a trace id do not tell a profiler of it.
   * @param {Range} range
   * @param {string} id
   */
  async #isSampled({ from, to }, id) {
    const query = { from: unixSeconds(from), to: unixSeconds(to), match: `trace_id=${id}` };
    return Boolean((await requestJson("labels", query)).event);
  }

  /**
   * @param {Reading[]} readings
   * @param {Reading} chosen
   * @param {string | null} id
   */
  async #choose(readings, chosen, id) {
    const { app } = this;
    const range = this.#rangeOf(chosen);
    const isSampled = id !== null && (await this.#isSampled(range, id));
    const offers = readings
      .filter((reading) => reading !== chosen)
      .map((reading) =>
        newButton(`or ${app.clock.rangeText(this.#rangeOf(reading))}`, reading.text, () =>
          app.attempt(() => this.#choose(readings, reading, id)),
        ),
      );
    const notes = [
      `${chosen.text}.`,
      chosen.length_ms ? "" : `The range is the ${part("length").value} ${part("side").value} it.`,
      id && !isSampled ? "No sample has the line's trace id, so all requests are shown." : "",
    ];
    part("understood").replaceChildren(notes.join(" "), ...offers);
    part("understood").hidden = false;
    this.#explained = range;
    const match = this.#matchers(isSampled ? id : null);
    app.change({ range, view: this.#viewOf(range, chosen.time_ms), heat: 0, match });
  }
}
