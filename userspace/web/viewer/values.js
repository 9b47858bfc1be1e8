// One measure of the chosen samples, added up by node and by row of the table.

/** @import { Endings, Forest } from "./forest.js" */
/** @import { Measure, Span } from "./model.js" */
/** @import { Sieve } from "./selection.js" */
/** @import { Box } from "./tree.js" */

/**
 * @typedef {object} Choice
 * @property {Sieve} sieve
 * @property {Span} [span]
 * @property {number} tid or 0 for every thread
 *
 * @typedef {"now" | "was" | "nowCount" | "wasCount"} Part the profile, the base, and in a diff the
 *   numbers of samples behind each
 * @typedef {Record<Part, Float64Array>} Sides
 * @typedef {Record<Part, number>} Amount
 * @typedef {{endings: Endings, part: Part, amounts: Float64Array}} Heap by ending
 */

/**
 * @param {Sides} sides
 * @param {number} index
 * @returns {Amount}
 */
export function amountAt({ now, was, nowCount, wasCount }, index) {
  return { now: now[index], was: was[index], nowCount: nowCount[index], wasCount: wasCount[index] };
}

/**
 * Calls `visit` with each chosen sample and its share that lies in the range: a wait is cut to fit.
 * @param {Measure} measure
 * @param {Choice} choice
 * @param {(sample: number, share: number) => void} visit
 */
function eachChosen({ series }, { sieve, span, tid }, visit) {
  const { time, waited, origin, origins } = series;
  const admitted = sieve.admitted(series);
  const ofThread = Uint8Array.from(origins, (each) => +(!tid || each.tid === tid));
  const { from, to } = (series.isTimed && span) || { from: -Infinity, to: Infinity };
  const end = series.waitCount || to === Infinity ? series.length : series.indexAt(to);
  for (let i = series.indexAt(from); i < end; i++) {
    if (!(admitted[i] & ofThread[origin[i]])) continue;
    if (!series.waitCount) visit(i, 1);
    else if (!waited[i]) visit(i, +(time[i] < to));
    else visit(i, Math.max(Math.min(time[i], to) - Math.max(time[i] - waited[i], from), 0) / waited[i]);
  }
}

/** Amounts by node. In a profile with no base, all but `now` are one array of zeroes. */
export class Sums {
  /**
   * @param {Forest} forest
   * @param {Heap[]} heaps
   * @param {boolean} isDiff
   * @param {Box} [box] only the samples that it stands for
   */
  constructor(forest, heaps, isDiff, box) {
    this.forest = forest;
    this.heaps = heaps;
    this.isDiff = isDiff;
    /** @type {Part[]} */
    this.parts = isDiff ? ["now", "was", "nowCount", "wasCount"] : ["now"];
    this.self = this.#newSides(forest.length);
    this.total = this.#newSides(forest.length);
    const inside = box?.samples();
    for (const { endings, part, amounts } of heaps) {
      if (!this.parts.includes(part)) continue;
      const [self, total, { leaf, owner }] = [this.self[part], this.total[part], endings];
      const tested = inside && endings[inside.by];
      for (let i = 0; i < amounts.length; i++) {
        if (tested && !inside.nodes[tested[i]]) continue;
        self[owner[i]] += amounts[i];
        total[leaf[i]] += amounts[i];
      }
    }
    const { parent } = forest;
    for (const total of this.parts.map((part) => this.total[part]))
      for (let node = forest.length - 1; node; node--) total[parent[node]] += total[node];
    this.now = this.total.now[0];
    this.was = this.total.was[0];
  }

  /**
   * @param {number} length
   * @returns {Sides}
   */
  #newSides(length) {
    const [now, was] = [new Float64Array(length), new Float64Array(length)];
    const [nowCount, wasCount] = this.isDiff ? [was.slice(), was.slice()] : [was, was];
    return { now, was, nowCount, wasCount };
  }

  /** @param {Box} box */
  within(box) {
    return new Sums(this.forest, this.heaps, this.isDiff, box);
  }

  /**
   * Self and total for groups of nodes. Under recursion a group counts once a sample.
   * @param {Int32Array} groupOf by node
   * @param {number} count of groups
   */
  tally(groupOf, count) {
    const tally = { self: this.#newSides(count), total: this.#newSides(count) };
    const { end, length } = this.forest;
    for (const part of this.parts) {
      const [self, total] = [this.self[part], this.total[part]];
      const [groupSelf, groupTotal] = [tally.self[part], tally.total[part]];
      const countedUntil = new Int32Array(count);
      for (let node = 0; node < length; node = total[node] ? node + 1 : end[node]) {
        const group = groupOf[node];
        groupSelf[group] += self[node];
        if (node < countedUntil[group]) continue;
        groupTotal[group] += total[node];
        countedUntil[group] = end[node];
      }
    }
    return tally;
  }
}

/**
 * @param {Forest} forest
 * @param {Measure} measure
 * @param {Choice} choice
 * @param {boolean} isBase negative values count for the other side
 */
function heapUp(forest, measure, choice, isBase) {
  const { values, series } = measure;
  const endings = forest.endingsOf(series);
  const { of, leaf } = endings;
  const [more, less, counted] = [0, 1, 2].map(() => new Float64Array(leaf.length));
  const counts = (series.measures.find(({ type }) => type === measure.samples) ?? series.count)?.values;
  eachChosen(measure, choice, (i, share) => {
    const value = values[i] * share;
    if (value > 0) more[of[i]] += value;
    else less[of[i]] -= value;
    if (counts && share) counted[of[i]] += counts[i];
  });
  /** @type {Heap[]} */
  const heaps = [
    { endings, part: isBase ? "was" : "now", amounts: more },
    { endings, part: isBase ? "now" : "was", amounts: less },
  ];
  if (measure.samples) heaps.push({ endings, part: isBase ? "wasCount" : "nowCount", amounts: counted });
  return { samples: sumOf(counted), heaps: heaps.filter(({ amounts }) => sumOf(amounts)) };
}

/** @param {Float64Array} amounts */
function sumOf(amounts) {
  let sum = 0;
  for (let i = 0; i < amounts.length; i++) sum += amounts[i];
  return sum;
}

export class Values {
  /**
   * @param {Forest} forest
   * @param {string} type of the measure
   * @param {Choice} choice
   * @param {string} normalize "none", "time" or "total"; otherwise as the data says
   */
  constructor(forest, type, choice, normalize) {
    const { model } = forest;
    const { comparison } = model.data;
    this.forest = forest;
    this.model = model;
    this.choice = choice;
    this.measure = model.measure(type);
    this.unit = this.measure?.unit ?? "count";
    const measures = model.measuresLike(this.measure);
    const [own, base] = measures.map((each, i) => each && heapUp(forest, each, choice, i > 0));
    const heaps = [own, base].flatMap((side) => side?.heaps ?? []);
    this.samples = own?.samples ?? 0;
    this.isDiff = Boolean(model.base) || heaps.some(({ part }) => part === "was");
    const way = comparison?.ways.find(({ name }) => name === normalize);
    this.way = way ?? comparison?.ways.find(({ name }) => name === comparison.usual);

    const [now, was] = ["now", "was"].map((part) =>
      heaps.reduce((sum, heap) => sum + (heap.part === part ? sumOf(heap.amounts) : 0), 0),
    );
    const scales = new Map([["time", measures[1]?.timeScale], ["total", was && now / was]]);
    const scale = scales.get(this.way?.name ?? "") || 1;
    for (const heap of heaps)
      if (heap.part === "was") heap.amounts = heap.amounts.map((value) => value * scale);
    this.sums = new Sums(forest, heaps, this.isDiff);
    this.now = this.sums.now;
    this.was = this.sums.was;
  }

  /**
   * How far apart sampling alone can put the two sides, as in format/diff.c.
   * @param {Amount} amount
   */
  noise({ now, was, nowCount, wasCount }) {
    const variance = (nowCount && now ** 2 / nowCount) + (wasCount && was ** 2 / wasCount);
    return (this.model.data.comparison?.deviations ?? 0) * Math.sqrt(variance);
  }

  /** @param {Amount} amount */
  isReal(amount) {
    // Scaling leaves a rounding error.
    return Math.abs(amount.now - amount.was) > Math.max(this.noise(amount), amount.now * 1e-6);
  }
}
