// Times and lengths of time, as text. All numbers are milliseconds.

/** @import { Range } from "./state.js" */

/** @type {[string, number][]} */
const TIME_UNITS = [["d", 864e5], ["h", 36e5], ["min", 6e4], ["s", 1e3], ["ms", 1]];
const ROUND_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500].concat(
  [1, 2, 5, 10, 15, 30].map((seconds) => seconds * 1e3),
  [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440].map((minutes) => minutes * 6e4),
);

/** @param {number} least */
export function roundStep(least) {
  return ROUND_STEPS.find((step) => step >= least) ?? Math.ceil(least / 864e5) * 864e5;
}

/** @param {number} length */
export function lengthText(length) {
  const [unit, size] = TIME_UNITS.find(([, each]) => length >= each) ?? ["ms", 1];
  return `${Number((length / size).toPrecision(3))} ${unit}`;
}

/** @param {string} text such as "900 ms" or "1.5s"; NaN if it is not */
export function parseLength(text) {
  const [, number, unit] = /^\s*(\d*\.?\d+)\s*(ms|s|m|min|h|d)?\s*$/i.exec(text) ?? [];
  const name = (unit ?? "s").toLowerCase().replace(/^m$/, "min");
  return Number(number) * (TIME_UNITS.find(([each]) => each === name)?.[1] ?? NaN);
}

/** The wall clock of one time zone. */
export class Clock {
  /** @type {Intl.DateTimeFormat | undefined} */
  #format;

  /**
   * @param {string} zone
   * @param {number} offset from UTC, for a zone that the browser does not know
   */
  constructor(zone, offset) {
    this.offset = offset;
    try {
      this.#format = new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" });
    } catch {
      this.#format = undefined;
    }
  }

  /** @param {number} time */
  offsetAt(time) {
    if (!this.#format) return this.offset;
    const [, sign, hours, minutes] = /([-+])(\d\d):(\d\d)/.exec(this.#format.format(time)) ?? [];
    return sign ? Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) * 6e4 : 0;
  }

  /** @param {number} time as "2031-05-04 14:03:07.200" */
  text(time) {
    return new Date(time + this.offsetAt(time)).toISOString().replace("T", " ").slice(0, -1);
  }

  /** @param {Range} range */
  rangeText({ from, to }) {
    const digits = from % 1000 || to % 1000 ? 23 : 19;
    const [start, end] = [from, to].map((time) => this.text(time).slice(0, digits));
    const sameDay = start.slice(0, 10) === end.slice(0, 10);
    return `${start} – ${sameDay ? end.slice(11) : end} (${lengthText(to - from)})`;
  }

  /**
   * Round times in a range, with labels that are no finer than they need be.
   * @param {Range} range
   * @param {number} most
   */
  ticks({ from, to }, most) {
    const step = roundStep((to - from) / most);
    const offset = this.offsetAt(from);
    const ticks = [];
    for (let time = Math.ceil((from + offset) / step) * step - offset; time < to; time += step) {
      const text = this.text(time);
      const isDay = step >= 864e5 || (step >= 6e4 && text.slice(11, 16) === "00:00");
      const end = step >= 6e4 ? 16 : step >= 1e3 ? 19 : 23;
      ticks.push({ time, label: isDay ? text.slice(5, 10) : text.slice(11, end) });
    }
    return ticks;
  }
}
