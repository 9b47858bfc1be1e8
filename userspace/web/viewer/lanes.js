// Drawing one track: running as bars in the colours of the code, and waiting as a band.

import { kindColour } from "./colours.js";

/** @import { Forest } from "./forest.js" */
/** @import { Series, Span } from "./model.js" */
/** @import { Thread, Threads } from "./threads.js" */

/**
 * By pixel, how many threads ran in each kind of code, and how many waited.
 * @typedef {{running: Map<number, Float32Array>, waiting: Float32Array, peak: number}} Lane
 */

/** @param {boolean} dark */
export function waitColour(dark) {
  return dark ? "#46566b" : "#c3cedd";
}

/**
 * Adds a stretch to the pixels that it covers.
 * @param {Float32Array} pixels
 * @param {number} left
 * @param {number} right
 */
function cover(pixels, left, right) {
  const end = Math.min(right, pixels.length);
  for (let x = Math.max(left, 0), next; x < end; x = next) {
    next = Math.min(Math.floor(x) + 1, end);
    pixels[Math.floor(x)] += next - x;
  }
}

/**
 * Spreads each pixel over its neighbours. With a sample or two a pixel, a steady load is all spikes.
 * @param {Float32Array} pixels
 */
function smooth(pixels) {
  /** @param {number} x */
  const at = (x) => pixels[Math.min(Math.max(x, 0), pixels.length - 1)];
  return pixels.map((own, x) => (3 * own + 2 * (at(x - 1) + at(x + 1)) + at(x - 2) + at(x + 2)) / 9);
}

export class Lanes {
  /**
   * @param {Threads} threads
   * @param {Forest} forest
   * @param {Span} span
   * @param {number} width
   */
  constructor(threads, forest, span, width) {
    this.threads = threads;
    this.forest = forest;
    this.span = span;
    this.width = width;
    const { kinds } = forest.model.data;
    this.kindOf = Uint8Array.from(forest.functions, ({ kind }) => kinds.indexOf(kind));
  }

  /**
   * @param {Thread[]} members
   * @returns {Lane}
   */
  measure(members) {
    const { running, waiting } = this.threads;
    /** @type {Lane} */
    const lane = { running: new Map(), waiting: new Float32Array(this.width), peak: 0 };
    const scale = this.width / (this.span.to - this.span.from);
    for (const { samples } of members) {
      if (running) this.#addRunning(lane, running, samples.get(running) ?? []);
      for (const i of (waiting && samples.get(waiting)) ?? []) {
        const right = ((waiting?.time[i] ?? 0) - this.span.from) * scale;
        cover(lane.waiting, right - (waiting?.waited[i] ?? 0) * scale, right);
      }
    }
    const sampleWidth = running?.isTime ? (running.weight.values[running.waited.indexOf(0)] / 1000) * scale : 0;
    if (sampleWidth < 3) for (const [kind, pixels] of lane.running) lane.running.set(kind, smooth(pixels));
    const layers = [...lane.running.values()];
    for (let x = 0; x < this.width; x++)
      lane.peak = Math.max(lane.peak, layers.reduce((sum, pixels) => sum + pixels[x], 0));
    return lane;
  }

  /**
   * @param {Lane} lane
   * @param {Series} series
   * @param {Iterable<number>} samples
   */
  #addRunning(lane, series, samples) {
    const { time, waited, isTime, weight } = series;
    const { of, owner } = this.forest.endingsOf(series);
    const scale = this.width / (this.span.to - this.span.from);
    for (const i of samples) {
      const right = (time[i] - this.span.from) * scale;
      if (waited[i] || right < 0) continue;
      const kind = this.kindOf[this.forest.func[owner[of[i]]]];
      let pixels = lane.running.get(kind);
      if (!pixels) lane.running.set(kind, (pixels = new Float32Array(this.width)));
      if (isTime) cover(pixels, right - (weight.values[i] / 1000) * scale, right);
      else if (right < this.width) pixels[Math.floor(right)] += weight.values[i];
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Lane} lane
   * @param {{top: number, height: number, dark: boolean, full: number}} place `full` fills its height
   */
  draw(pen, { running, waiting }, { top, height, dark, full }) {
    const floor = top + height;
    const mostWaiting = waiting.reduce((most, each) => Math.max(most, each), 1);
    pen.fillStyle = waitColour(dark);
    pen.beginPath();
    for (let x = 0; x < this.width; x++) {
      const thickness = (0.4 * height * waiting[x]) / mostWaiting;
      if (thickness) pen.rect(x, floor - thickness, 1, thickness);
    }
    pen.fill();
    const below = new Float32Array(this.width);
    for (const [kind, pixels] of [...running].sort(([a], [b]) => a - b)) {
      pen.fillStyle = kindColour(this.forest.model.data.kinds[kind], dark, 0, "strong");
      pen.beginPath();
      for (let x = 0; x < this.width; x++) {
        if (!pixels[x]) continue;
        // However briefly a thread ran, it shows.
        const size = Math.min(Math.max((height * pixels[x]) / full, below[x] ? 0 : 2), height - below[x]);
        below[x] += size;
        pen.rect(x, floor - below[x], 1, size);
      }
      pen.fill();
    }
  }
}
