// A column for each second, with time running up it, so that a short burst is a visible streak.

import { Chart, rateOf, shortNumber, themeColour } from "./chart.js";

/** @import { Steps } from "./chart.js" */
/** @import { Range } from "./state.js" */

export const HEAT_SECONDS = 60;

/** @param {Steps} data */
export function heatPeak(data) {
  return Math.max(0, ...(data.series[0]?.values ?? []));
}

export class HeatMap extends Chart {
  /** @param {Steps} data */
  drawData(data) {
    const { pen, plot } = this;
    const rows = 1000 / data.step_ms;
    const [width, height] = [plot.width / HEAT_SECONDS, plot.height / rows];
    const peak = heatPeak(data);
    pen.fillStyle = themeColour("panel");
    pen.fillRect(plot.x, plot.y, plot.width, plot.height);
    pen.fillStyle = themeColour("accent");
    data.series[0]?.values.forEach((value, step) => {
      if (!value) return;
      const x = plot.x + Math.floor(step / rows) * width;
      const bottom = plot.y + plot.height - (step % rows) * height;
      const [left, top] = [Math.round(x), Math.round(bottom - height)];
      pen.globalAlpha = 0.08 + 0.92 * (value / peak) ** 1.5;
      pen.fillRect(left, top, Math.round(x + width) - left - 1, Math.round(bottom) - top);
    });
    pen.globalAlpha = 1;
    for (const share of [0, 0.25, 0.5, 0.75, 1])
      this.labelRow(`${share.toFixed(2)} s`, plot.y + plot.height * (1 - share));
  }

  /**
   * @param {Steps} data
   * @param {number} x
   * @param {number} y
   */
  stepAt(data, x, y) {
    const rows = 1000 / data.step_ms;
    return Math.floor(x * HEAT_SECONDS) * rows + rows - 1 - Math.floor(y * rows);
  }

  /**
   * @param {Steps} data
   * @param {number} step
   */
  describe(data, step) {
    const { factor, unit } = rateOf(data);
    return [`${shortNumber((data.series[0]?.values[step] ?? 0) * factor)} ${unit}`];
  }

  /**
   * @param {Steps} data
   * @param {Range} range
   * @returns {[number, number][]}
   */
  outline(data, { from, to }) {
    const { y, height } = this.plot;
    const [first, last] = [from - (from % 1000), Math.ceil(to / 1000) * 1000 - 1000];
    const [a, b, c, d] = [first, first + 1000, last, last + 1000].map((at) => this.xOf(data, at));
    const [start, end] = [from - first, to - last].map((part) => y + height * (1 - part / 1000));
    const bottom = y + height;
    if (first === last) return [[a, start], [a, end], [b, end], [b, start]];
    return [[a, start], [a, y], [c, y], [c, end], [d, end], [d, bottom], [b, bottom], [b, start]];
  }
}
