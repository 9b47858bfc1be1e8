// Finding functions by name or by a regular expression.

/** @import { Func } from "./model.js" */
/** @import { Values } from "./values.js" */
/** @import { Box } from "./tree.js" */

export const MAX_MATCHES = 200;

/** @param {string} text */
export function escapePattern(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * By function: whether its name matches. A query is plain text if some name holds it, as with
 * "operator()(int)", if it is a marker such as "[unknown]", or if it is no valid expression. Case
 * matters only if it has a capital. A process is no function, and never matches.
 * @param {Func[]} functions
 * @param {string} query
 */
export function matchFunctions(functions, query) {
  const flags = query === query.toLowerCase() ? "i" : "";
  /** @param {RegExp} pattern */
  const test = (pattern) =>
    Uint8Array.from(functions, ({ name, kind }) => +(kind.name !== "process" && pattern.test(name)));
  const plain = test(new RegExp(escapePattern(query.replace(/(.)…$/, "$1")), flags));
  if (plain.includes(1) || /^\[[\w .:]{3,}\]$/.test(query)) return plain;
  try {
    return test(new RegExp(query, flags));
  } catch {
    return plain;
  }
}

export class Search {
  /**
   * @param {Values} values
   * @param {Uint8Array} matches by function
   */
  constructor({ forest, sums: { total } }, matches) {
    this.forest = forest;
    this.matches = matches;
    this.now = this.was = 0;
    for (const node of forest.outermost(this.matches)) {
      this.now += total.now[node];
      this.was += total.was[node];
    }
  }

  /**
   * By node: whether going on from it, towards callers or callees, meets a match.
   * @param {boolean} callers
   */
  #leads(callers) {
    const { func, parent, length } = this.forest;
    const leads = new Uint8Array(length);
    for (let i = 0; i < length; i++) {
      const node = callers ? i : length - 1 - i;
      leads[node] |= this.matches[func[node]];
      if (callers) leads[node] |= leads[parent[node]];
      else leads[parent[node]] |= leads[node];
    }
    return leads;
  }

  /**
   * The widest matching boxes that have no match above them, widest first.
   * @param {Box} root
   */
  boxes(root) {
    const leads = this.#leads(root.direction.callers);
    const found = [];
    const waiting = [root]; // narrowest first
    for (let box; found.length < MAX_MATCHES && (box = waiting.pop()); ) {
      if (box.parent && this.matches[box.func]) {
        found.push(box);
        continue;
      }
      const children = box.children.filter(({ nodes }) => nodes.some((node) => leads[node]));
      for (const child of children.sort((a, b) => a.size - b.size)) {
        let at = waiting.length;
        // A thousand wider boxes are enough to choose from; past those, order hardly shows.
        while (at && waiting.length - at < 1000 && waiting[at - 1].size > child.size) at--;
        waiting.splice(at, 0, child);
      }
    }
    return found.sort((a, b) => b.size - a.size);
  }
}
