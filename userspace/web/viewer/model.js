// The data that format/html.c writes, unpacked. A profile and its base lie side by side in one
// forest and share their functions; nothing is merged until it is drawn.

/** @import { Kind } from "./colours.js" */

/**
 * @typedef {object} MeasureData
 * @property {string} type unique in a profile
 * @property {string} name of the event or counter
 * @property {string} unit
 * @property {"count" | "weight" | "counter"} role
 * @property {number} event
 * @property {string} [instructions] the types that give this event's instructions per cycle
 * @property {string} [cycles]
 * @property {number[]} self pairs: the step to the next node that has a value, and that value
 *
 * @typedef {object} ProfileData
 * @property {string} title
 * @property {string} shown the type of the measure to show first
 * @property {number} start Unix milliseconds, or 0
 * @property {number} duration nanoseconds
 * @property {string[]} comments
 * @property {Kind[]} kinds
 * @property {string[]} strings
 * @property {number[]} functions triples: name and place (strings), kind
 * @property {number[]} nodes triples, depth first: the step back to the parent, function, site
 * @property {number[]} sites triples: file (a string), line, flags
 * @property {MeasureData[]} measures
 *
 * @typedef {{name: string, place: string, kind: Kind, id: string, jitter: number}} Func
 * @typedef {{now: Float64Array, was: Float64Array}} Sides a value for the profile and for the base
 */

/**
 * What stands for a function in the URL. It is the same in every profile.
 * @param {string} text
 */
function fingerprint(text) {
  let low = 0x811c9dc5;
  let high = 0;
  for (let i = 0; i < text.length; i++) {
    low = Math.imul(low ^ text.charCodeAt(i), 0x01000193);
    high = (high + (low >>> 13)) & 0x7fff;
  }
  return high * 2 ** 32 + (low >>> 0);
}

export class Model {
  /**
   * @param {ProfileData} data
   * @param {ProfileData} [base]
   */
  constructor(data, base) {
    this.data = data;
    this.base = base;
    /** @type {Func[]} */
    this.functions = [];
    this.baseRoot = data.nodes.length / 3;
    this.length = this.baseRoot + (base ? base.nodes.length / 3 : 0);
    this.roots = base ? [0, this.baseRoot] : [0];
    this.parent = new Int32Array(this.length);
    this.func = new Int32Array(this.length);
    /** The first node after a node's descendants. */
    this.end = new Int32Array(this.length);

    /** @type {Map<string, number>} */
    const known = new Map();
    this.#addTree(data, 0, known);
    if (base) this.#addTree(base, this.baseRoot, known);

    // A range in which nothing ran may have no measures, and is still a fair side of a diff.
    const own = data.measures.length || !base ? data.measures : base.measures;
    this.measures = own.filter(
      ({ type, unit }) =>
        !base?.measures.length || base.measures.some((m) => m.type === type && m.unit === unit),
    );
  }

  /**
   * @param {ProfileData} data
   * @param {number} root
   * @param {Map<string, number>} known
   */
  #addTree({ functions, strings, nodes }, root, known) {
    const indices = new Int32Array(functions.length / 3);
    for (let i = 0; i < indices.length; i++) {
      const [name, place] = [0, 1].map((field) => strings[functions[3 * i + field]]);
      const kind = this.data.kinds[functions[3 * i + 2]];
      // Two builds have different paths, and a folded file has no kinds but the kernel's.
      const key = i ? `${name}\0${this.base ? kind.name === "kernel" : `${kind.name}\0${place}`}` : "";
      if (!known.has(key)) {
        const print = fingerprint(key);
        const jitter = (print % 101) / 100 - 0.5;
        known.set(key, this.functions.length);
        this.functions.push({ name, place, kind, id: print.toString(36), jitter });
      }
      indices[i] = known.get(key) ?? 0;
    }
    for (let i = nodes.length / 3 - 1; i >= 0; i--) {
      const node = root + i;
      const parent = node - nodes[3 * i];
      this.parent[node] = parent;
      this.func[node] = indices[nodes[3 * i + 1]];
      this.end[node] ||= node + 1;
      this.end[parent] ||= this.end[node];
    }
  }

  /**
   * Where in the source most of a node's samples were.
   * @param {number} node
   */
  site(node) {
    const inBase = this.base && node >= this.baseRoot ? this.base : undefined;
    const { nodes, sites, strings } = inBase ?? this.data;
    const at = 3 * nodes[3 * (inBase ? node - this.baseRoot : node) + 2];
    const flags = sites[at + 2];
    return {
      file: strings[sites[at]],
      line: sites[at + 1],
      inlined: (flags & 1) !== 0,
      compiled: (flags & 2) !== 0,
    };
  }

  /**
   * The nodes of the chosen functions that have no such node above them.
   * @param {Uint8Array} chosen by function
   */
  outermost(chosen) {
    const nodes = [];
    for (let node = 0; node < this.length; ) {
      if (chosen[this.func[node]]) {
        nodes.push(node);
        node = this.end[node];
      } else node++;
    }
    return nodes;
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
}

/**
 * @param {number} length
 * @returns {Sides}
 */
function newSides(length) {
  return { now: new Float64Array(length), was: new Float64Array(length) };
}

/** One measure of a model, by node and by function. Negative values count for the other side. */
export class Values {
  /**
   * @param {Model} model
   * @param {string} type
   * @param {boolean} normalise whether to scale the base to the profile's total
   */
  constructor(model, type, normalise) {
    this.model = model;
    this.measure = model.measure(type);
    this.unit = this.measure?.unit ?? "count";
    this.self = newSides(model.length);
    const { now, was } = this.self;
    this.#unpack(model.data, 0, now, was);
    if (model.base) this.#unpack(model.base, model.baseRoot, was, now);

    this.now = now.reduce((sum, value) => sum + value, 0);
    this.was = was.reduce((sum, value) => sum + value, 0);
    this.isDiff = Boolean(model.base || this.was);
    if (normalise && this.now && this.was) {
      for (let node = 0; node < model.length; node++) was[node] *= this.now / this.was;
      this.was = this.now;
    }

    this.total = { now: now.slice(), was: this.isDiff ? was.slice() : was };
    this.functionSelf = newSides(model.functions.length);
    this.functionTotal = newSides(model.functions.length);
    this.#addUp("now");
    if (this.isDiff) this.#addUp("was");
  }

  /**
   * @param {ProfileData} data
   * @param {number} node
   * @param {Float64Array} positive
   * @param {Float64Array} negative
   */
  #unpack(data, node, positive, negative) {
    const pairs = data.measures.find(({ type }) => type === this.measure?.type)?.self ?? [];
    for (let i = 0; i < pairs.length; i += 2) {
      node += pairs[i];
      (pairs[i + 1] > 0 ? positive : negative)[node] = Math.abs(pairs[i + 1]);
    }
  }

  /** @param {keyof Sides} side */
  #addUp(side) {
    const { parent, func, end, length, functions } = this.model;
    const [self, total] = [this.self[side], this.total[side]];
    const [functionSelf, functionTotal] = [this.functionSelf[side], this.functionTotal[side]];
    // A recursive function counts once a sample.
    const countedUntil = new Int32Array(functions.length);
    for (let node = length - 1; node; node--)
      if (parent[node] !== node) total[parent[node]] += total[node];
    for (let node = 0; node < length; node++) {
      functionSelf[func[node]] += self[node];
      if (node < countedUntil[func[node]]) continue;
      functionTotal[func[node]] += total[node];
      countedUntil[func[node]] = end[node];
    }
  }
}
