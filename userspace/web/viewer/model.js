// A profile, and its base if it has one, unpacked: code, samples and threads.

/** @import { Kind } from "./colours.js" */
/** @import { Columns, MeasureData, ProfileData, SideData } from "./data.js" */

/**
 * @typedef {object} Func
 * @property {string} name
 * @property {string} place its binary or source file
 * @property {string} where the same in short, with its first line
 * @property {Kind} kind
 * @property {number} firstLine
 * @property {string} id what stands for it in the URL, the same in every profile
 * @property {number} jitter
 *
 * @typedef {{func: number, file: string, line: number, inlined: boolean, compiled: boolean}} Site
 * @typedef {{pid: number, tid: number, labels: Map<string, string>}} Origin
 * @typedef {MeasureData & {series: Series, values: Float64Array}} Measure
 * @typedef {{from: number, to: number}} Span microseconds from the profile's start
 */

/** @param {string} text */
function fingerprint(text) {
  let low = 0x811c9dc5;
  let high = 0;
  for (let i = 0; i < text.length; i++) {
    low = Math.imul(low ^ text.charCodeAt(i), 0x01000193);
    high = (high + (low >>> 13)) & 0x7fff;
  }
  return high * 2 ** 32 + (low >>> 0);
}

/**
 * @param {string} name
 * @param {Kind} kind
 * @returns {Func}
 */
export function newFunction(name, kind, place = "", where = "", firstLine = 0) {
  const print = fingerprint(`${name}\0${kind.name}\0${place}\0${where}`);
  const jitter = (print % 101) / 100 - 0.5;
  return { name, place, where, kind, firstLine, id: print.toString(36), jitter };
}

/** The samples of one event, in columns. */
export class Series {
  /**
   * @param {SideData["events"][number]} event
   * @param {Origin[]} origins
   * @param {Columns} columns
   * @param {number} nodeCount
   */
  constructor({ name, timed, measures }, origins, columns, nodeCount) {
    const length = columns.number();
    this.name = name;
    this.origins = origins;
    this.length = length;
    this.ownerSteps = columns.fill(new Int32Array(length && nodeCount));
    this.leaf = columns.fill(new Int32Array(length));
    this.origin = columns.fill(new Int32Array(length));
    /** @type {Measure[]} */
    this.measures = measures.map((measure) => ({
      ...measure,
      series: this,
      values: columns.fill(new Float64Array(length)),
    }));
    this.weight = /** @type {Measure} */ (this.measures.find(({ role }) => role === "weight"));
    this.count = this.measures.find(({ role }) => role === "count");
    this.isTimed = Boolean(timed && length);
    /** When each sample was taken, and for how long it had waited, in microseconds. */
    this.time = columns.fill(new Float64Array(timed && length));
    this.waited = columns.fill(new Float64Array(timed && length));
    this.cpu = columns.fill(new Int32Array(timed && length));
    this.waitCount = 0;
    const { time, waited } = this;
    for (let i = 0; i < time.length; i++) {
      if (i) time[i] += time[i - 1];
      if (!waited[i]) continue;
      waited[i] = (waited[i] < 0 ? this.weight.values[i] : waited[i]) / 1000;
      this.waitCount++;
    }
  }

  /** Whether a weight is a length of time. */
  get isTime() {
    return this.weight.unit === "nanoseconds";
  }

  /**
   * The first sample at or after a time.
   * @param {number} time
   */
  indexAt(time) {
    let [low, high] = [0, this.time.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.time[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /**
   * What a matcher sees under `key`, in all samples of an origin.
   * @param {Origin} origin
   * @param {string} key
   */
  label(origin, key) {
    if (key === "event") return this.name;
    return origin.labels.get(key) ?? (key === "pid" || key === "tid" ? String(origin[key]) : "");
  }
}

/** One recording. */
class Side {
  /**
   * @param {SideData} data
   * @param {string[]} strings
   * @param {Columns} columns
   * @param {number} nodeCount
   */
  constructor({ start, duration, events, origins }, strings, columns, nodeCount) {
    this.start = start;
    this.duration = duration;
    /** @type {Origin[]} */
    this.origins = origins.map(([pid, tid, ...pairs]) => {
      const labels = new Map();
      // Backwards, as a label wins over an attribute with its key.
      for (let i = pairs.length - 2; i >= 0; i -= 2)
        labels.set(strings[pairs[i]], strings[pairs[i + 1]]);
      return { pid, tid, labels };
    });
    this.series = events.map((event) => new Series(event, this.origins, columns, nodeCount));
    this.measures = this.series.flatMap(({ measures }) => measures);
  }
}

export class Model {
  /**
   * @param {ProfileData} data
   * @param {Columns} columns
   */
  constructor(data, columns) {
    const { strings, functions, sites, kinds } = data;
    this.data = data;
    this.functions = Array.from({ length: functions.length / 5 }, (_, i) => {
      const [name, place, where, kind, line] = functions.slice(5 * i, 5 * i + 5);
      return newFunction(strings[name], kinds[kind], strings[place], strings[where], line);
    });
    /** @type {Site[]} */
    this.sites = Array.from({ length: sites.length / 4 }, (_, i) => ({
      func: sites[4 * i],
      file: strings[sites[4 * i + 1]],
      line: sites[4 * i + 2],
      inlined: (sites[4 * i + 3] & 1) !== 0,
      compiled: (sites[4 * i + 3] & 2) !== 0,
    }));
    this.sources = new Map(data.sources);

    this.nodeCount = columns.number();
    this.parent = columns.fill(new Int32Array(this.nodeCount)).map((step, node) => node - step);
    this.site = columns.fill(new Int32Array(this.nodeCount));
    this.sides = data.sides.map((side) => new Side(side, strings, columns, this.nodeCount));
    this.side = this.sides[0];
    this.base = this.sides.at(1);

    // A range in which nothing ran may have no measures, and is still a fair side of a diff.
    const own = this.side.measures.length ? this.side : (this.base ?? this.side);
    this.measures = own.measures
      .filter(({ series }) => series.name === (data.event ?? series.name))
      .filter((measure) => !this.base?.measures.length || this.measuresLike(measure)[1]);

    const timed = this.side.series.filter(({ isTimed }) => isTimed);
    const end = Math.max(this.side.duration / 1000, ...timed.map(({ time }) => time[time.length - 1] + 1));
    /** @type {Span | undefined} undefined if the samples have no times */
    this.span = timed.length
      ? { from: Math.min(0, ...timed.map(({ time }) => time[0])), to: end }
      : undefined;
  }

  /** @param {string} type if there is no such measure, the usual one is given */
  measure(type) {
    return (
      this.measures.find((measure) => measure.type === type) ??
      this.measures.find((measure) => measure.type === this.data.shown) ??
      this.measures.find((measure) => measure.role === "weight") ??
      this.measures.at(0)
    );
  }

  /**
   * Each side's measure of the same thing.
   * @param {Measure | undefined} measure
   */
  measuresLike(measure) {
    return this.sides.map(({ measures }) =>
      measures.find(({ type, unit }) => type === measure?.type && unit === measure.unit),
    );
  }

  /** The labels that samples have. */
  labelKeys() {
    const keys = new Set();
    for (const { origins } of this.sides)
      for (const { pid, tid, labels } of origins) {
        for (const key of labels.keys()) keys.add(key);
        if (pid) keys.add("pid");
        if (tid) keys.add("tid");
      }
    if (this.span) keys.add("cpu");
    return /** @type {string[]} */ ([...keys]).sort();
  }
}
