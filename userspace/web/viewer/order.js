// The flame chart: one thread's stacks in time order. A box is a run of samples that agree down to it.

import { Box } from "./tree.js";

/** @import { Measure, Span } from "./model.js" */
/** @import { Thread, Threads } from "./threads.js" */
/** @import { Direction } from "./tree.js" */
/** @import { Values } from "./values.js" */

/**
 * A thread's samples, in microseconds, cut to the range.
 * @typedef {{leaf: number[], from: number[], to: number[], value: number[], bridge: number}} Strip
 */

// An event that is no length of time is drawn as wide as this share of the recording.
const INSTANT = 1 / 1000;
// A box goes on over a gap of up to this share of the range, or every preemption would cut it up.
const BRIDGE = 0.04;

class Run extends Box {
  /**
   * @param {Direction} direction
   * @param {Run | undefined} parent
   * @param {Strip} strip
   * @param {number} node
   * @param {number} first of the strip's samples
   */
  constructor(direction, parent, strip, node, first) {
    super(direction, parent, direction.values.forest.func[node]);
    this.strip = strip;
    this.heaviest = node;
    this.first = this.last = first;
    this.start = strip.from[first];
    this.stop = this.start;
  }

  get size() {
    return this.stop - (this.start ?? 0);
  }

  /** @param {number} i */
  extend(i) {
    this.last = i;
    this.stop = this.strip.to[i];
    this.now += this.strip.value[i];
  }

  findChildren() {
    const { parent, depth, end, func } = this.direction.values.forest;
    const { leaf, from, bridge } = this.strip;
    const runs = [];
    /** @type {Run | undefined} */
    let run;
    for (let i = this.first, node = 0; i <= this.last; i++) {
      if (depth[leaf[i]] <= this.depth) {
        run = undefined;
        continue;
      }
      if (!node || leaf[i] < node || leaf[i] >= end[node])
        for (node = leaf[i]; depth[node] > this.depth + 1; ) node = parent[node];
      if (run?.func !== func[node] || run.stop + bridge < from[i])
        runs.push((run = new Run(this.direction, this, this.strip, node, i)));
      run.extend(i);
    }
    return runs;
  }
}

/**
 * A thread's samples of one event, each with the time that it stands for.
 * @param {Values} values
 * @param {Measure} measure
 * @param {Thread | undefined} thread
 */
function stretchesOf({ forest, model }, { series, values }, thread) {
  const { of, leaf } = forest.endingsOf(series);
  const instant = (model.side.duration / 1000) * INSTANT || 1;
  return Array.from(thread?.samples.get(series) ?? [], (i) => ({
    leaf: leaf[of[i]],
    time: series.time[i],
    isWait: series.waited[i] > 0,
    length: series.waited[i] || (series.isTime ? series.weight.values[i] / 1000 : instant),
    value: values[i],
  }));
}

/**
 * @param {ReturnType<typeof stretchesOf>} stretches in order
 * @param {Span} span
 */
function stripOf(stretches, span) {
  /** @type {Strip} */
  const strip = { leaf: [], from: [], to: [], value: [], bridge: (span.to - span.from) * BRIDGE };
  let before = -Infinity;
  for (const { leaf, time, isWait, length, value } of stretches) {
    // Ticks jitter: a sample follows on from the one before unless the thread was off its CPU.
    const begin = !isWait && time - before < 1.5 * length ? before : Math.max(time - length, before);
    const [from, to] = [Math.max(begin, span.from), Math.min(time, span.to)];
    before = time;
    if (to <= from) continue;
    strip.leaf.push(leaf);
    strip.from.push(from);
    strip.to.push(to);
    strip.value.push(value * (isWait ? (to - from) / length : +(time < span.to)));
  }
  return strip;
}

/**
 * Running and waiting are shown together, even if they were recorded as two events.
 * @param {Values} values
 * @param {Threads} threads
 * @returns {Box}
 */
export function timeOrder(values, { running, waiting, byTid }) {
  const { measure, choice } = values;
  const both = running?.isTime && waiting?.isTime ? [...new Set([running.weight, waiting.weight])] : [];
  const measures = measure ? (both.includes(measure) ? both : [measure]) : [];
  const stretches = measures
    .flatMap((each) => stretchesOf(values, each, byTid.get(choice.tid)))
    .sort((a, b) => a.time - b.time);
  const [first, last] = [stretches.at(0), stretches.at(-1)];
  const start = Math.max(first ? first.time - first.length : 0, values.model.span?.from ?? 0);
  const span = choice.span ?? { from: start, to: (last?.time ?? 0) + 1 };
  const strip = stripOf(stretches, span);
  const direction = { values, weights: values.sums.total, callers: false };
  const root = new Run(direction, undefined, strip, 0, 0);
  root.last = -1;
  strip.leaf.forEach((_, i) => root.extend(i));
  const gaps = strip.from.map((to, i) => ({ from: i ? strip.to[i - 1] : span.from, to }));
  return Object.assign(root, { start: span.from, stop: span.to, gaps: gaps.filter(({ from, to }) => to > from) });
}
