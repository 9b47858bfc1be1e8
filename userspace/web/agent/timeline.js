// Usage over time, stacked by a label's values.

import { Chart, rateOf, shortNumber, themeColour } from "./chart.js";

/** @import { Marks, Series, Steps } from "./chart.js" */
/** @import { Range } from "./state.js" */

const PALETTE = ["#e8833a", "#4c8fd1", "#57a773", "#b56fc2", "#e0b939"].concat(
  ["#d95f6c", "#45b3b8", "#9c7b5b", "#8384dc", "#9db84a"],
);
const REST_COLOUR = "#9a948e";

/** @param {Series} series */
export function seriesName({ name }) {
  return name === null ? "others" : name || "(none)";
}

export class Timeline extends Chart {
  /** @type {Map<string, string>} */
  #colours = new Map();

  /**
   * A name keeps its colour for as long as it stays on the chart.
   * @param {Series[]} all
   */
  coloursOf(all) {
    for (const known of this.#colours.keys())
      if (!all.some(({ name }) => name === known)) this.#colours.delete(known);
    return all.map(({ name }) => {
      if (name === null) return REST_COLOUR;
      const taken = [...this.#colours.values()];
      const free = PALETTE.find((colour) => !taken.includes(colour)) ?? REST_COLOUR;
      const colour = this.#colours.get(name) ?? free;
      this.#colours.set(name, colour);
      return colour;
    });
  }

  /**
   * @param {Steps} data
   * @param {Marks} marks
   */
  drawData(data, marks) {
    const { pen, plot } = this;
    const { factor } = rateOf(data);
    const colours = this.coloursOf(data.series);
    const tops = Array.from({ length: data.steps }, (_, step) =>
      data.series.reduce((sum, { values }) => sum + values[step] * factor, 0),
    );
    const scale = plot.height / this.#drawGrid(Math.max(...tops) || 1);
    const floor = plot.y + plot.height;
    // From the top down, each layer over the one before, so that no seams show.
    for (let layer = data.series.length - 1; layer >= 0; layer--) {
      pen.beginPath();
      pen.moveTo(plot.x, floor);
      for (let step = 0; step < data.steps; step++) {
        pen.lineTo(plot.x + (step / data.steps) * plot.width, floor - tops[step] * scale);
        pen.lineTo(plot.x + ((step + 1) / data.steps) * plot.width, floor - tops[step] * scale);
        tops[step] -= data.series[layer].values[step] * factor;
      }
      pen.lineTo(plot.x + plot.width, floor);
      pen.fillStyle = colours[layer];
      pen.fill();
    }
    pen.fillStyle = themeColour("grew");
    for (const time of marks.kills ?? []) {
      const x = Math.round(this.xOf(data, time));
      pen.fillRect(x - 1, plot.y, 2, plot.height);
      pen.fillRect(x - 4, plot.y, 8, 5);
    }
    if (!marks.detail) return;
    const left = Math.max(this.xOf(data, marks.detail.from), plot.x);
    pen.fillStyle = themeColour("muted");
    pen.fillRect(left, floor + 1, Math.max(this.xOf(data, marks.detail.to) - left, 0), 2);
  }

  /**
   * Returns the value at the top.
   * @param {number} peak
   */
  #drawGrid(peak) {
    const { pen, plot } = this;
    const power = 10 ** Math.floor(Math.log10(peak / 5));
    const step = power * ([1, 2, 5].find((each) => each * power * 5 >= peak) ?? 10);
    const lines = Math.ceil(peak / step);
    for (let line = 0; line <= lines; line++) {
      const y = Math.round(plot.y + plot.height * (1 - line / lines));
      pen.fillStyle = themeColour("line");
      pen.fillRect(plot.x, y, plot.width, 1);
      this.labelRow(shortNumber(line * step), y);
    }
    return lines * step;
  }

  /**
   * @param {Steps} data
   * @param {number} x
   */
  stepAt(data, x) {
    return Math.floor(x * data.steps);
  }

  /**
   * @param {Steps} data
   * @param {number} step
   */
  describe(data, step) {
    const { factor, unit } = rateOf(data);
    return data.series
      .filter(({ values }) => values[step])
      .sort((a, b) => b.values[step] - a.values[step])
      .map((series) => `${shortNumber(series.values[step] * factor)} ${unit}\t${seriesName(series)}`);
  }

  /**
   * @param {Steps} data
   * @param {Range} range
   * @returns {[number, number][]}
   */
  outline(data, range) {
    const [left, right] = [this.xOf(data, range.from), this.xOf(data, range.to)];
    const [top, bottom] = [this.plot.y, this.plot.y + this.plot.height];
    return [[left, top], [right, top], [right, bottom], [left, bottom]];
  }
}
