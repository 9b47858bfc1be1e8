// The trees that are drawn. A box stands for a set of the forest's nodes, and finds its children
// only when asked, so a view costs what is visible and not what the profile holds.

/** @import { Sides, Values } from "./values.js" */

/**
 * @typedef {object} Direction
 * @property {Values} values
 * @property {Sides} weights
 * @property {boolean} callers whether a box's children are its callers
 */

export class Box {
  /** @type {Box[] | undefined} */
  #children;
  /** @type {number | undefined} where it begins, if boxes are in time order */
  start;
  /** @type {{from: number, to: number}[] | undefined} of the root: when there were no samples */
  gaps;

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
    /** For each node, the one whose weight it carries. Towards callees that is itself. */
    this.origins = direction.callers ? /** @type {number[]} */ ([]) : this.nodes;
    this.now = this.was = this.nowCount = this.wasCount = 0;
    this.heaviest = 0;
    this.heaviestSize = 0;
  }

  get size() {
    return this.now + this.was;
  }

  get info() {
    return this.direction.values.forest.functions[this.func];
  }

  get site() {
    const { sites, site } = this.direction.values.forest;
    return sites[site[this.heaviest]];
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
    this.nowCount += weights.nowCount[origin];
    this.wasCount += weights.wasCount[origin];
    if (size > this.heaviestSize) {
      this.heaviest = node;
      this.heaviestSize = size;
    }
  }

  /** The source line that most of its weight is on, over all paths, and that line's share. */
  hottestLine() {
    const { values, weights } = this.direction;
    const { sites, site } = values.forest;
    /** @type {Map<string, number>} */
    const sums = new Map();
    this.nodes.forEach((node, i) => {
      const { file, line } = sites[site[node]];
      const place = line ? `${file}:${line}` : file;
      const origin = this.origins[i];
      if (file) sums.set(place, (sums.get(place) ?? 0) + weights.now[origin] + weights.was[origin]);
    });
    const [place, size] = [...sums].reduce((best, each) => (each[1] > best[1] ? each : best), ["", 0]);
    return { place, share: size / this.size };
  }

  /**
   * The samples that it stands for: those whose leaf, or whose owner, is among `nodes`.
   * @returns {{by: "leaf" | "owner", nodes: Uint8Array}}
   */
  samples() {
    const { values, weights } = this.direction;
    const by = weights === values.sums.self ? "owner" : "leaf";
    const nodes = new Uint8Array(values.forest.length);
    for (const node of this.origins)
      nodes.fill(1, node, by === "owner" ? node + 1 : values.forest.end[node]);
    return { by, nodes };
  }

  /** @returns {Box[]} */
  get children() {
    return (this.#children ??= this.findChildren());
  }

  /** @returns {Box[]} */
  findChildren() {
    const { values, weights, callers } = this.direction;
    const { parent, func, end, rank } = values.forest;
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
      // The root of an inverted tree holds the samples' owners themselves.
      if (callers) place(this.func ? parent[node] : node, this.origins[i]);
      else for (let child = node + 1; child < end[node]; child = end[child]) place(child, child);
    });
    // By name, a box keeps its place from one profile to the next; callers are read by size.
    return [...found.values()].sort(
      (a, b) => (callers ? b.size - a.size : 0) || rank[a.func] - rank[b.func],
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

/**
 * It starts from the frames whose self time the samples are, as the table does.
 * @param {Values} values
 */
export function invertedTree(values) {
  const { now, was } = values.sums.self;
  const leaves = [];
  for (let node = 0; node < now.length; node++) if (now[node] || was[node]) leaves.push(node);
  return rootBox({ values, weights: values.sums.self, callers: true }, 0, leaves);
}

/**
 * The callers or callees of a function. Those of function 0 are the whole profile.
 * @param {Values} values
 * @param {number} func
 * @param {boolean} callers
 */
export function functionTree(values, func, callers) {
  const chosen = new Uint8Array(values.forest.functions.length);
  chosen[func] = 1;
  const direction = { values, weights: values.sums.total, callers };
  return rootBox(direction, func, values.forest.outermost(chosen));
}
