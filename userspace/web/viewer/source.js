// One function's source, with its time beside each line.

import { changeColumns, shareColumn } from "./columns.js";
import { element } from "./dom.js";

/** @import { Grouping } from "./rows.js" */
/** @import { Values } from "./values.js" */

// As many as the data holds around a line that was sampled.
const LINES_AROUND = 5;

/**
 * The numbers of the lines to show: those that were sampled, and the text that leads up to them.
 * @param {number[]} sampled
 * @param {Record<number, string>} text
 * @param {number} firstLine of the function, or 0
 */
function linesToShow(sampled, text, firstLine) {
  const [least, most] = [Math.min(...sampled), Math.max(...sampled)];
  const from = firstLine && firstLine <= least ? firstLine : least - LINES_AROUND;
  const around = Object.keys(text)
    .map(Number)
    .filter((line) => line >= from && line <= most + LINES_AROUND);
  return [...new Set([...sampled, ...around])].sort((a, b) => a - b);
}

export class Source {
  constructor() {
    this.element = element("div", "sv-source");
    this.element.tabIndex = 0;
    this.element.ariaLabel = "Source lines";
  }

  /**
   * @param {Values} values
   * @param {Grouping} lines
   * @param {number} func
   */
  show(values, { groupOf, groups }, func) {
    const { name, where, firstLine } = values.forest.functions[func];
    const { self, total } = values.sums.tally(groupOf, groups.length);
    /** @type {Map<string, Map<number, number>>} each file's lines, and their groups */
    const files = new Map();
    let [hottest, whole] = [-1, 0];
    groups.forEach(({ func: its, file, line }, group) => {
      const size = total.now[group] + total.was[group];
      if (its !== func || !size) return;
      files.set(line ? file : "", (files.get(line ? file : "") ?? new Map()).set(line, group));
      if (hottest < 0 || size > total.now[hottest] + total.was[hottest]) hottest = group;
      whole += total.now[group];
    });
    whole = Math.min(whole, values.sums.tally(values.forest.func, func + 1).total.now[func]);
    const columns = values.isDiff
      ? changeColumns(values, total)
      : [shareColumn("Total", values.unit, total.now, whole), shareColumn("Self", values.unit, self.now, whole)];
    const body = element("tbody");
    /** @type {HTMLElement | undefined} */
    let hottestRow;
    /** @param {string} text */
    const addHeading = (text, className = "") =>
      body.append(element("tr", className, Object.assign(element("td", "", text), { colSpan: columns.length + 2 })));
    for (const [file, sampled] of [...files].sort(([a], [b]) => +!a - +!b)) {
      const text = values.model.sources.get(file) ?? {};
      addHeading(file || "Samples with no line", "sv-file");
      linesToShow([...sampled.keys()], text, firstLine).forEach((line, i, all) => {
        const group = sampled.get(line);
        if (i && line > all[i - 1] + 1 && line in text) addHeading("⋯", "sv-gap");
        const cells = columns.map(({ cell }) => (group === undefined ? element("td") : cell(group)));
        const row = element("tr", group === undefined ? "" : "sv-sampled", ...cells);
        row.append(element("td", "sv-line", line ? String(line) : ""), element("td", "sv-code", text[line] ?? ""));
        body.append(row);
        if (group === hottest) hottestRow = row;
      });
    }
    const head = element("tr", "", ...columns.map(({ label }) => element("th", "", label)));
    const title = element("th", "sv-code", element("b", "", name), ` ${where}`);
    head.append(element("th", "sv-line", "Line"), title);
    const table = element("table", values.isDiff ? "sv-table sv-diff" : "sv-table", element("thead", "", head), body);
    this.element.replaceChildren(table, element("p", "sv-hint", this.#hint(values, [...files.keys()])));
    hottestRow?.classList.add("sv-chosen");
    const top = hottestRow?.offsetTop ?? 0;
    this.element.scrollTop = top > this.element.clientHeight - 60 ? top - this.element.clientHeight / 2 : 0;
  }

  /**
   * @param {Values} values
   * @param {string[]} files
   */
  #hint({ model }, files) {
    if (!files.length) return "This function has no samples in the selection.";
    if (!files.some(Boolean)) return "No lines are known for this function. A binary needs debug information (-g).";
    if (files.some((file) => model.sources.has(file))) return "";
    return "The page holds no text of this file. To add it, give record, view or query --source DIR.";
  }
}
