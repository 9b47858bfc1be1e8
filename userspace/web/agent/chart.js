// What the two charts share: a canvas with a time axis, on which a range is dragged.

/** @import { Clock } from "./clock.js" */
/** @import { Range } from "./state.js" */

/**
 * @typedef {object} Series
 * @property {string | null} name null for the rest together
 * @property {number[]} values
 *
 * @typedef {object} Steps the answer of /api/v1/timeline
 * @property {number} from_ms
 * @property {number} step_ms
 * @property {number} steps
 * @property {string} event
 * @property {string} unit
 * @property {boolean} gauge
 * @property {Series[]} series
 * @property {{from_ms: number, to_ms: number}[]} gaps time that was not recorded
 *
 * @typedef {object} Marks
 * @property {Clock} clock
 * @property {Range} [range]
 * @property {Range} [base]
 * @property {number[]} [kills] when the OOM killer took a process
 * @property {Range} [detail] what the heat map covers
 */

const MARGIN = { left: 46, top: 6, bottom: 20 };

/** @param {string} name a colour of the theme */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @param {number} value */
export function shortNumber(value) {
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

/**
 * How a step's weight is shown: time as so many CPUs or threads, a level as it is, and
 * anything else per second.
 * @param {Steps} data
 */
export function rateOf({ event, unit, step_ms, gauge }) {
  if (gauge) return { factor: 1, unit };
  if (unit !== "nanoseconds")
    return { factor: 1000 / step_ms, unit: unit === "bytes" ? "bytes/s" : "per second" };
  return { factor: 1e-6 / step_ms, unit: event === "cpu-clock" ? "cores" : "threads" };
}

export class Chart {
  /** @type {{data: Steps, marks: Marks} | undefined} */
  shown;
  /** @type {{start: Range, range: Range, isBase: boolean} | undefined} */
  drag;
  plot = { x: MARGIN.left, y: MARGIN.top, width: 1, height: 1 };

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {HTMLElement} tip
   * @param {(range: Range, isBase: boolean) => void} choose
   */
  constructor(canvas, tip, choose) {
    this.canvas = Object.assign(canvas, { chart: this });
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.tip = tip;
    canvas.addEventListener("pointerdown", (event) => {
      if (!this.shown || event.button) return;
      const start = this.#stepUnder(event);
      this.drag = { start, range: start, isBase: event.shiftKey };
      canvas.setPointerCapture(event.pointerId);
      this.draw();
    });
    canvas.addEventListener("pointermove", (event) => this.#onMove(event));
    canvas.addEventListener("pointerleave", () => (tip.hidden = true));
    canvas.addEventListener("pointercancel", () => (this.drag = undefined));
    canvas.addEventListener("pointerup", () => {
      const { drag } = this;
      this.drag = undefined;
      if (drag) choose(drag.range, drag.isBase);
    });
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  /**
   * @param {Steps} data
   * @param {Marks} marks
   */
  show(data, marks) {
    this.shown = { data, marks };
    this.draw();
  }

  draw() {
    if (!this.shown) return;
    const { canvas, pen, plot, drag } = this;
    const { data, marks } = this.shown;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    plot.width = canvas.clientWidth - MARGIN.left - 1;
    plot.height = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${themeColour("font")}`;
    pen.textBaseline = "middle";
    this.#drawTimeAxis(data, marks.clock);
    this.drawData(data, marks);
    this.#drawGaps(data);
    this.#drawRange(drag?.isBase ? drag.range : marks.base, "shrank");
    this.#drawRange(drag && !drag.isBase ? drag.range : marks.range, "accent");
  }

  /**
   * @param {Steps} data
   * @param {number} time
   */
  xOf(data, time) {
    return this.plot.x + ((time - data.from_ms) / (data.steps * data.step_ms)) * this.plot.width;
  }

  /**
   * @param {string} text
   * @param {number} y
   */
  labelRow(text, y) {
    this.pen.fillStyle = themeColour("muted");
    this.pen.textAlign = "right";
    this.pen.fillText(text, this.plot.x - 6, y);
  }

  // Each kind of chart supplies these.

  /** @type {(data: Steps, marks: Marks) => void} */
  drawData() {}

  /** @type {(data: Steps, x: number, y: number) => number} the step at shares of the plot */
  stepAt() {
    return 0;
  }

  /** @type {(data: Steps, step: number) => string[]} */
  describe() {
    return [];
  }

  /** @type {(data: Steps, range: Range) => [number, number][]} a polygon */
  outline() {
    return [];
  }

  /**
   * @param {Steps} data
   * @param {Clock} clock
   */
  #drawTimeAxis(data, clock) {
    const { pen, plot } = this;
    const whole = { from: data.from_ms, to: data.from_ms + data.steps * data.step_ms };
    pen.fillStyle = themeColour("muted");
    pen.textAlign = "center";
    for (const { time, label } of clock.ticks(whole, plot.width / 85)) {
      const x = this.xOf(data, time);
      pen.fillRect(Math.round(x), plot.y + plot.height, 1, 4);
      if (x + pen.measureText(label).width / 2 < plot.x + plot.width)
        pen.fillText(label, x, plot.y + plot.height + 13);
    }
  }

  /**
   * Hatches time that was not recorded, which would otherwise look idle.
   * @param {Steps} data
   */
  #drawGaps(data) {
    const { pen, plot } = this;
    pen.save();
    pen.beginPath();
    for (const { from_ms: from, to_ms: to } of data.gaps) {
      this.outline(data, { from, to }).forEach(([x, y], i) => (i ? pen.lineTo(x, y) : pen.moveTo(x, y)));
      pen.closePath();
    }
    pen.clip();
    pen.strokeStyle = pen.fillStyle = themeColour("muted");
    pen.globalAlpha = 0.12;
    pen.fillRect(plot.x, plot.y, plot.width, plot.height);
    pen.globalAlpha = 0.35;
    pen.beginPath();
    for (let x = plot.x - plot.height; x < plot.x + plot.width; x += 7) {
      pen.moveTo(x, plot.y + plot.height);
      pen.lineTo(x + plot.height, plot.y);
    }
    pen.stroke();
    pen.restore();
  }

  /**
   * @param {Steps} data
   * @param {Range & {step: number}} at
   */
  #describeStep(data, { from, to, step }) {
    const missing = data.gaps.reduce(
      (sum, gap) => sum + Math.max(Math.min(gap.to_ms, to) - Math.max(gap.from_ms, from), 0),
      0,
    );
    if (missing >= to - from) return ["Not recorded"];
    return [...this.describe(data, step), ...(missing ? ["Partly not recorded"] : [])];
  }

  /**
   * @param {Range | undefined} range
   * @param {string} colour
   */
  #drawRange(range, colour) {
    if (!range || !this.shown) return;
    const { pen } = this;
    const { data } = this.shown;
    const from = Math.max(range.from, data.from_ms);
    const to = Math.min(range.to, data.from_ms + data.steps * data.step_ms);
    if (from >= to) return;
    pen.beginPath();
    for (const [x, y] of this.outline(data, { from, to })) pen.lineTo(x, y);
    pen.closePath();
    pen.fillStyle = themeColour(colour);
    pen.strokeStyle = themeColour(colour === "accent" ? "text" : colour);
    pen.lineWidth = 1.5;
    pen.stroke();
    pen.globalAlpha = 0.14;
    pen.fill();
    pen.globalAlpha = 1;
  }

  /** @param {PointerEvent} event */
  #stepUnder(event) {
    const { data } = /** @type {{data: Steps}} */ (this.shown);
    const { x, y, width, height } = this.plot;
    const box = this.canvas.getBoundingClientRect();
    /** @type {(share: number) => number} */
    const within = (share) => Math.min(Math.max(share, 0), 1 - 1e-9);
    const across = within((event.clientX - box.left - x) / width);
    const step = this.stepAt(data, across, within((event.clientY - box.top - y) / height));
    const from = data.from_ms + step * data.step_ms;
    return { from, to: from + data.step_ms, step };
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    if (!this.shown) return;
    const { drag, tip } = this;
    const here = this.#stepUnder(event);
    if (drag) {
      const { start } = drag;
      drag.range = { from: Math.min(start.from, here.from), to: Math.max(start.to, here.to) };
      this.draw();
    }
    const lines = drag ? [] : this.#describeStep(this.shown.data, here);
    tip.textContent = [this.shown.marks.clock.rangeText(drag?.range ?? here), ...lines].join("\n");
    tip.hidden = false;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8)}px`;
    tip.style.top = `${event.clientY + 18}px`;
  }
}
