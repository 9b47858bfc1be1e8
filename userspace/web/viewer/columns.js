// The table's columns of numbers.

import { element } from "./dom.js";
import { formatChange, formatGrowth, formatShare, formatValue } from "./units.js";
import { amountAt } from "./values.js";

/** @import { Sides, Values } from "./values.js" */

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} label
 * @property {(row: number) => number} rank
 * @property {(row: number) => HTMLElement} cell
 */

/**
 * @param {string} label
 * @param {string} unit
 * @param {Float64Array} amounts
 * @param {number} whole
 * @returns {Column}
 */
export function shareColumn(label, unit, amounts, whole) {
  /** @param {number} row */
  const cell = (row) => {
    const share = formatShare(amounts[row], whole);
    const made = element("td", "sv-bar", formatValue(amounts[row], unit), " ");
    made.append(element("span", "sv-share", share));
    made.style.setProperty("--share", share);
    return made;
  };
  return { key: label.toLowerCase(), label, rank: (row) => amounts[row], cell };
}

/**
 * Old, new, change and percent. A change within sampling noise is grey, and ranks below any other.
 * @param {Values} values
 * @param {Sides} sides
 * @param {Sides} totals among changes within noise, rows whose total did change come first
 * @returns {Column[]}
 */
export function changeColumns(values, sides, totals = sides) {
  const { unit } = values;
  const { now, was } = sides;
  /** @param {number} row */
  const isReal = (row) => values.isReal(amountAt(sides, row));
  /** @type {(row: number, text: string) => HTMLElement} */
  const marked = (row, text) => {
    const mood = now[row] > was[row] ? "sv-grew" : "sv-shrank";
    const made = element("td", isReal(row) ? mood : "sv-noise", text);
    const noise = values.noise(amountAt(sides, row));
    if (noise) made.title = `Sampling noise is ±${formatValue(noise, unit)}`;
    return made;
  };
  /** @type {(row: number, size: number) => number} */
  const ranked = (row, size) => isReal(row) ? size : -1 / (1 + size) - +!values.isReal(amountAt(totals, row));
  /** @type {(label: string, amounts: Float64Array) => Column} */
  const plain = (label, amounts) => ({
    key: label.toLowerCase(),
    label,
    rank: (row) => amounts[row],
    cell: (row) => element("td", "", formatValue(amounts[row], unit)),
  });
  return [
    plain("Old", was),
    plain("New", now),
    {
      key: "change",
      label: "Change",
      rank: (row) => ranked(row, Math.abs(now[row] - was[row])),
      cell: (row) => marked(row, formatChange(now[row] - was[row], unit)),
    },
    {
      key: "percent",
      label: "%",
      rank: (row) => ranked(row, Math.abs(now[row] - was[row]) / (was[row] || 1e-9)),
      cell: (row) => marked(row, isReal(row) || now[row] === was[row] ? formatGrowth(amountAt(sides, row)) : "~"),
    },
  ];
}

/**
 * @param {Float64Array} instructions
 * @param {Float64Array} cycles
 * @returns {Column}
 */
export function ipcColumn(instructions, cycles) {
  /** @param {number} row */
  const rank = (row) => (cycles[row] ? instructions[row] / cycles[row] : -1);
  /** @param {number} row */
  const cell = (row) => element("td", "", cycles[row] ? rank(row).toFixed(2) : "–");
  return { key: "ipc", label: "IPC", rank, cell };
}
