// What the table's rows are: functions, their lines, or a label's values.

/** @import { Forest } from "./forest.js" */

/**
 * @typedef {object} Grouping
 * @property {string} by
 * @property {Int32Array} groupOf by node
 * @property {{func: number, file: string, line: number}[]} groups
 * @property {boolean} isOfLabel a label's value has a total, and no self
 */

/**
 * @param {Forest} forest
 * @param {string} by "function", "line", or the label of the forest's roots
 * @returns {Grouping}
 */
export function groupRows(forest, by) {
  if (by !== "line") {
    const groups = forest.functions.map((_, func) => ({ func, file: "", line: 0 }));
    return { by, groupOf: forest.func, groups, isOfLabel: by !== "function" };
  }
  /** @type {Map<string, number>} */
  const known = new Map();
  /** @type {Grouping["groups"]} */
  const groups = [];
  const ofSite = forest.sites.map((site) => {
    const key = `${site.func} ${site.line} ${site.file}`;
    if (!known.has(key)) known.set(key, groups.push(site) - 1);
    return known.get(key) ?? 0;
  });
  return { by, groupOf: forest.site.map((site) => ofSite[site]), groups, isOfLabel: false };
}
