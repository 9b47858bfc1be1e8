// The model's stacks as they are shown: under a root frame for each value of a label, and without
// the frames that are hidden. A node is a line of a function; nodes are numbered depth first.

import { newFunction } from "./model.js";

/** @import { Kind } from "./colours.js" */
/** @import { Model, Series } from "./model.js" */

/**
 * The places where the samples of a series end. There are far fewer of them than samples.
 * @typedef {object} Endings
 * @property {Int32Array} of by sample
 * @property {Int32Array} leaf the forest's node
 * @property {Int32Array} owner the forest's node whose self time they are
 */

/**
 * The indices of `keys`, grouped by key: those with key k are order[start[k]] up to start[k + 1].
 * @param {Int32Array} keys
 * @param {number} count of different keys
 */
export function groupBy(keys, count) {
  const start = new Int32Array(count + 1);
  for (let i = 0; i < keys.length; i++) start[keys[i] + 1]++;
  for (let key = 0; key < count; key++) start[key + 1] += start[key];
  const [next, order] = [start.slice(), new Int32Array(keys.length)];
  for (let i = 0; i < keys.length; i++) order[next[keys[i]]++] = i;
  return { start, order };
}

/** Builds the nodes, a root at a time, in an order in which only a parent is sure to come first. */
class Planter {
  parent = [0];
  site = [0];
  #root = 0;
  #standInNode = 0;
  /** @type {number[]} */
  #path = [];

  /**
   * @param {Model} model
   * @param {Uint8Array} hidden by site
   * @param {number} standIn the site for a stack of which every frame is hidden
   */
  constructor(model, hidden, standIn) {
    this.standIn = standIn;
    this.model = model;
    this.hidden = hidden;
    /** By the model's node: the node that stands for it, if `rootOf` says that is under this root. */
    this.planted = new Int32Array(model.nodeCount);
    this.rootOf = new Int32Array(model.nodeCount);
  }

  /** @param {number} site of the root frame; 0 for none */
  startRoot(site) {
    this.rootOf[0] = ++this.#root;
    this.#standInNode = 0;
    this.planted[0] = site && this.#add(0, site);
  }

  /**
   * @param {number} parent
   * @param {number} site
   */
  #add(parent, site) {
    this.parent.push(parent);
    return this.site.push(site) - 1;
  }

  /**
   * @param {Series} series
   * @param {number} stack the model's node
   */
  plant(series, stack) {
    const leaf = this.#plantPath(stack);
    if (leaf !== this.planted[0] || !stack) return { leaf, owner: this.#ownerOf(series, stack) };
    this.#standInNode ||= this.#add(leaf, this.standIn);
    return { leaf: this.#standInNode, owner: this.#standInNode };
  }

  /** @param {number} stack */
  #plantPath(stack) {
    const { model, planted, rootOf, hidden } = this;
    const path = this.#path;
    for (; rootOf[stack] !== this.#root; stack = model.parent[stack]) path.push(stack);
    let node = planted[stack];
    for (let next; (next = path.pop()); rootOf[next] = this.#root) {
      if (!hidden[model.site[next]]) node = this.#add(node, model.site[next]);
      planted[next] = node;
    }
    return node;
  }

  /**
   * Where an owner is hidden, its samples go to the owner of the frame that it is folded into.
   * @param {Series} series
   * @param {number} stack which has been planted
   */
  #ownerOf({ ownerSteps }, stack) {
    const { parent, site } = this.model;
    for (;;) {
      for (let steps = ownerSteps[stack]; steps > 0; steps--) stack = parent[stack];
      if (!this.hidden[site[stack]]) return this.planted[stack];
      while (this.hidden[site[stack]]) stack = parent[stack];
    }
  }
}

export class Forest {
  /** @type {Map<Series, Endings>} */
  endings = new Map();

  /**
   * @param {Model} model
   * @param {string} label whose values are the root frames
   * @param {string[]} hide kinds of frame, or "inlined"
   */
  constructor(model, label, hide) {
    this.model = model;
    this.label = label;
    this.functions = [...model.functions];
    this.sites = [...model.sites];
    const hidden = Uint8Array.from(model.sites, ({ func, inlined }, site) => {
      const { name, kind } = model.functions[func];
      // `--by` has put its label into the stacks, where the page cannot change it.
      if (kind.name === "marker" && name.startsWith(`${model.data.by}=`)) return 1;
      return +(site && (hide.includes(kind.name) || (inlined && hide.includes("inlined"))));
    });
    const marker = model.data.kinds.find(({ name }) => name === "marker") ?? model.data.kinds[0];
    const planter = new Planter(model, hidden, this.#addSite("[hidden]", marker));
    const found = this.#plantAll(planter);

    /** By function: its place in the order of names. */
    this.rank = new Int32Array(this.functions.length);
    const names = this.functions.map(({ name, where }) => `${name}\0${where}`);
    [...names.keys()]
      .sort((a, b) => (names[a] < names[b] ? -1 : 1))
      .forEach((func, rank) => (this.rank[func] = rank));

    this.length = planter.parent.length;
    this.parent = new Int32Array(this.length);
    this.site = new Int32Array(this.length);
    this.func = new Int32Array(this.length);
    this.depth = new Int32Array(this.length);
    /** The first node after a node's descendants. */
    this.end = new Int32Array(this.length);
    const position = this.#layOut(planter);
    for (const { series, of, leaf, owner } of found)
      this.endings.set(series, {
        of,
        leaf: Int32Array.from(leaf).map((node) => position[node]),
        owner: Int32Array.from(owner).map((node) => position[node]),
      });
  }

  /** @param {Series} series */
  endingsOf(series) {
    return /** @type {Endings} */ (this.endings.get(series));
  }

  /**
   * By sample: the number that `values` has for its label, to which new values are added.
   * @param {Series} series
   * @param {Map<string, number>} values
   */
  #rootsOf(series, values) {
    /** @param {string} value */
    const numberOf = (value) => values.get(value) ?? values.set(value, values.size).size - 1;
    if (this.label === "cpu" && series.isTimed) return series.cpu.map((cpu) => numberOf(String(cpu)));
    const byOrigin = series.origins.map((origin) => numberOf(series.label(origin, this.label)));
    return series.origin.map((origin) => byOrigin[origin]);
  }

  /**
   * @param {string} name
   * @param {Kind} kind
   */
  #addSite(name, kind) {
    const func = this.functions.push(newFunction(name, kind)) - 1;
    return this.sites.push({ ...this.sites[0], func }) - 1;
  }

  /** @param {Planter} planter */
  #plantAll(planter) {
    /** @type {Map<string, number>} */
    const values = new Map();
    const all = this.model.sides.flatMap((side) => side.series);
    const found = all
      .map((series) => this.#rootsOf(series, values))
      .map((roots, i) => ({
        series: all[i],
        ...groupBy(roots, values.size),
        of: new Int32Array(roots.length),
        endingAt: new Int32Array(roots.length && this.model.nodeCount).fill(-1),
        leaf: /** @type {number[]} */ ([]),
        owner: /** @type {number[]} */ ([]),
      }));
    for (const [value, root] of values) {
      const name = this.label === "process" ? value : `${this.label}=${value}`;
      planter.startRoot(name ? this.#addSite(name, this.functions[0].kind) : 0);
      for (const { series, start, order, of, endingAt, leaf, owner } of found) {
        const first = leaf.length;
        for (let at = start[root]; at < start[root + 1]; at++) {
          const node = series.leaf[order[at]];
          if (endingAt[node] < first) {
            const ending = planter.plant(series, node);
            endingAt[node] = leaf.push(ending.leaf) - 1;
            owner.push(ending.owner);
          }
          of[order[at]] = endingAt[node];
        }
      }
    }
    return found;
  }

  /**
   * Gives each planted node's place in the depth-first order.
   * @param {Planter} planter
   */
  #layOut({ parent, site }) {
    const size = new Int32Array(this.length).fill(1);
    for (let node = this.length - 1; node; node--) size[parent[node]] += size[node];
    const position = new Int32Array(this.length);
    const nextChild = new Int32Array(this.length).fill(1, 0, 1);
    this.end[0] = this.length;
    for (let node = 1; node < this.length; node++) {
      const [at, above] = [nextChild[parent[node]], position[parent[node]]];
      nextChild[parent[node]] += size[node];
      nextChild[node] = at + 1;
      position[node] = at;
      this.parent[at] = above;
      this.depth[at] = this.depth[above] + 1;
      this.site[at] = site[node];
      this.func[at] = this.sites[site[node]].func;
      this.end[at] = at + size[node];
    }
    return position;
  }

  /**
   * Whether a function is the root, or stands for a process or another label's value.
   * @param {number} func
   */
  isRoot(func) {
    return this.functions[func].kind === this.functions[0].kind;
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
}
