// A time axis.

import { element } from "./dom.js";

/** @import { Span } from "./model.js" */

/**
 * How times are written: as seconds since the start, unless the page has a clock.
 * @typedef {{start: number, clock?: (unixMs: number) => string}} Timing
 */

const TICK_SPACING = 90;

/**
 * @param {Timing} timing
 * @param {number} time microseconds since the start
 * @param {number} grain the least difference that must show
 */
export function timeText({ start, clock }, time, grain) {
  const digits = Math.min(Math.max(6 - Math.floor(Math.log10(grain)), 0), 6);
  if (!clock) return `${(time / 1e6).toFixed(digits)} s`;
  const moment = Math.round(start + time);
  const fraction = String(moment % 1e6).padStart(6, "0").slice(0, digits);
  return clock(Math.floor(moment / 1000)).slice(11, 19) + (digits ? `.${fraction}` : "");
}

/**
 * @param {Timing} timing
 * @param {Span} span
 */
export function spanText(timing, { from, to }) {
  return [from, to].map((time) => timeText(timing, time, Math.min((to - from) / 100, 1e4))).join(" – ");
}

export class Ruler {
  /** @type {{timing: Timing, span: Span} | undefined} */
  #shown;

  constructor() {
    this.element = element("div", "sv-ruler");
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  /**
   * @param {Timing} timing
   * @param {Span} span
   */
  show(timing, span) {
    this.#shown = { timing, span };
    this.#draw();
  }

  #draw() {
    const width = this.element.clientWidth;
    if (!this.#shown || !width) return;
    const { timing, span } = this.#shown;
    const length = span.to - span.from;
    const least = Math.max((length * TICK_SPACING * (timing.clock ? 1.2 : 1)) / width, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((each) => each * power >= least) ?? 10);
    const offset = timing.clock ? timing.start % step : 0;
    const ticks = [];
    for (let time = Math.ceil((span.from + offset) / step) * step - offset; time < span.to; time += step) {
      const tick = element("span", "", timeText(timing, time, step));
      tick.style.left = `${(100 * (time - span.from)) / length}%`;
      if (((span.to - time) / length) * width > 0.6 * TICK_SPACING) ticks.push(tick);
    }
    this.element.replaceChildren(...ticks);
  }
}
