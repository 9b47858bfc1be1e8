// The trees that are drawn. A box stands for a set of the model's nodes, and finds its children
// only when asked, so a view costs what is visible and not what the profile holds.

/** @import { Sides, Values } from "./model.js" */

/** @typedef {{values: Values, weights: Sides, callers: boolean}} Direction */

export class Box {
  /** @type {Box[] | undefined} */
  #children;

  /**
   * @param {Direction} direction
   * @param {Box | undefined} parent
   * @param {number} func
   */
  constructor(direction, parent, func) {
    this.direction = direction;
    this.parent = parent;
    this.func = func;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {number[]} */
    this.nodes = [];
    /** @type {number[]} Towards callers: for each node, the one whose weight it carries. */
    this.origins = [];
    this.now = this.was = 0;
    this.heaviest = 0;
    this.heaviestSize = 0;
  }

  get size() {
    return this.now + this.was;
  }

  get info() {
    return this.direction.values.model.functions[this.func];
  }

  get site() {
    return this.direction.values.model.site(this.heaviest);
  }

  /**
   * @param {number} node
   * @param {number} origin
   */
  add(node, origin) {
    const { weights, callers } = this.direction;
    const size = weights.now[origin] + weights.was[origin];
    this.nodes.push(node);
    if (callers) this.origins.push(origin);
    this.now += weights.now[origin];
    this.was += weights.was[origin];
    if (size > this.heaviestSize) {
      this.heaviest = node;
      this.heaviestSize = size;
    }
  }

  /** @returns {Box[]} */
  get children() {
    return (this.#children ??= this.#findChildren());
  }

  #findChildren() {
    const { values, weights, callers } = this.direction;
    const { parent, func, end } = values.model;
    /** @type {Map<number, Box>} */
    const found = new Map();
    /** @type {(node: number, origin: number) => void} */
    const place = (node, origin) => {
      if (!func[node] || !(weights.now[origin] || weights.was[origin])) return;
      let box = found.get(func[node]);
      if (!box) found.set(func[node], (box = new Box(this.direction, this, func[node])));
      box.add(node, origin);
    };
    this.nodes.forEach((node, i) => {
      // The root of an inverted tree holds the leaves themselves.
      if (callers) place(this.func ? parent[node] : node, this.origins[i]);
      else for (let child = node + 1; child < end[node]; child = end[child]) place(child, child);
    });
    // By name, a box keeps its place from one profile to the next; callers are read by size.
    return [...found.values()].sort(
      (a, b) => (callers ? b.size - a.size : 0) || (a.info.name < b.info.name ? -1 : 1),
    );
  }

  /** The fingerprints of the boxes from below the root to this one. */
  get path() {
    const ids = [];
    for (let box = /** @type {Box} */ (this); box.parent; box = box.parent) ids.push(box.info.id);
    return ids.reverse().join(".");
  }

  /** @param {string} path is followed as far as it exists */
  find(path) {
    let box = /** @type {Box} */ (this);
    for (const id of path.split(".")) {
      const child = box.children.find(({ info }) => info.id === id);
      if (!child) break;
      box = child;
    }
    return box;
  }
}

/**
 * @param {Direction} direction
 * @param {number} func
 * @param {number[]} nodes
 */
function rootBox(direction, func, nodes) {
  const root = new Box(direction, undefined, func);
  for (const node of nodes) root.add(node, node);
  return root;
}

/** @param {Values} values */
export function invertedTree(values) {
  const { now, was } = values.self;
  const leaves = [];
  for (let node = 0; node < now.length; node++) if (now[node] || was[node]) leaves.push(node);
  return rootBox({ values, weights: values.self, callers: true }, 0, leaves);
}

/**
 * The callers or callees of a function. Those of function 0 are the whole profile.
 * @param {Values} values
 * @param {number} func
 * @param {boolean} callers
 */
export function functionTree(values, func, callers) {
  const chosen = new Uint8Array(values.model.functions.length);
  chosen[func] = 1;
  return rootBox({ values, weights: values.total, callers }, func, values.model.outermost(chosen));
}
