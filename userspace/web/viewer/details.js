// What is said around the graph: the tooltip, the legend and the status line.

import { changeColour, kindColour } from "./colours.js";
import { element, swatch } from "./dom.js";
import { waitColour } from "./lanes.js";
import { spanText } from "./ruler.js";
import { formatChange, formatGrowth, formatShare, formatValue } from "./units.js";

/** @import { Timing } from "./ruler.js" */
/** @import { Box } from "./tree.js" */
/** @import { Amount, Values } from "./values.js" */

/**
 * @param {Values} values
 * @param {Amount} amount
 */
function describeAmount(values, amount) {
  const { unit, isDiff } = values;
  const { now, was } = amount;
  if (!isDiff) return `${formatValue(now, unit)} (${formatShare(now, values.now)})`;
  const verdict = values.isReal(amount) || now === was ? formatGrowth(amount) : "within noise";
  const change = `${formatChange(now - was, unit)}, ${verdict}`;
  return `${formatValue(was, unit)} → ${formatValue(now, unit)} (${change})`;
}

/** @param {Box} box */
function describeSelf({ direction: { values, callers }, nodes }) {
  if (callers || !nodes.length) return "";
  const self = { now: 0, was: 0, nowCount: 0, wasCount: 0 };
  for (const part of values.sums.parts)
    for (const node of nodes) self[part] += values.sums.self[part][node];
  return describeAmount(values, self);
}

/**
 * @param {Box} box
 * @param {Timing} timing
 */
function boxFacts(box, timing) {
  const { file, inlined, compiled } = box.site;
  const { kind, place } = box.info;
  const { start, direction } = box;
  const { place: line, share } = box.hottestLine();
  const manner = [kind.label, inlined && "inlined", compiled && "compiled"];
  return [
    ["Total", start === undefined ? describeAmount(direction.values, box) : formatValue(box.now, direction.values.unit)],
    ["Self", describeSelf(box)],
    ["When", start === undefined ? "" : spanText(timing, { from: start, to: start + box.size })],
    ["Source", line && share < 0.9995 ? `${line} (${formatShare(share, 1)} of it)` : line || file],
    ["Binary", place === file ? "" : place],
    ["Kind", direction.values.forest.isRoot(box.func) ? "" : manner.filter(Boolean).join(", ")],
  ].filter(([, text]) => text);
}

export class Details {
  /** @type {Box | undefined} */
  #box;
  /** @type {Timing} */
  timing = { start: 0 };

  constructor() {
    this.tooltip = element("div", "sv-tooltip");
    this.tooltip.hidden = true;
    this.status = element("div", "sv-status");
    this.status.ariaLive = "polite";
    this.legend = element("div", "sv-legend");
    this.element = element("footer", "sv-footer", this.status, this.legend, this.tooltip);
    this.point();
  }

  /**
   * @param {string} name
   * @param {string} facts
   */
  say(name, facts) {
    this.status.replaceChildren(element("b", "", name), " ", facts);
    this.#box = undefined;
  }

  /**
   * @param {Box} [box]
   * @param {MouseEvent} [pointer] without one, only the status line speaks
   */
  point(box, pointer) {
    this.tooltip.hidden = !box || !pointer;
    if (!box) {
      this.status.textContent = "Click a frame to zoom, or a row for its callers and callees.";
    } else if (box !== this.#box) {
      const facts = boxFacts(box, this.timing);
      const list = facts.flatMap(([term, text]) => [element("dt", "", term), element("dd", "", text)]);
      const title = element("b", "", box.info.name);
      const summary = facts.map(([term, text]) => (term === "Self" ? `self ${text}` : text)).join(" · ");
      this.say(box.info.name, summary);
      this.tooltip.replaceChildren(title, element("dl", "", ...list));
    }
    this.#box = box;
    if (!box || !pointer) return;
    const { offsetWidth: width, offsetHeight: height } = this.tooltip;
    const { clientX: x, clientY: y } = pointer;
    this.tooltip.style.left = `${Math.max(Math.min(x + 14, innerWidth - width - 8), 0)}px`;
    this.tooltip.style.top = `${y + height + 28 > innerHeight ? y - height - 12 : y + 20}px`;
  }

  /**
   * @param {Values} values
   * @param {boolean} dark
   */
  showLegend({ isDiff, model, forest }, dark) {
    const isUsed = new Uint8Array(forest.sites.length);
    for (const site of forest.site) isUsed[site] = 1;
    const sites = forest.sites.filter((_, site) => isUsed[site]);
    const present = new Set(sites.map(({ func }) => forest.functions[func].kind));
    present.delete(forest.functions[0].kind);
    const entries = isDiff
      ? [
          ["Shrank", changeColour(0, 1, dark)],
          ["Same, or noise", changeColour(1, 1, dark)],
          ["Grew", changeColour(1, 0, dark)],
        ]
      : model.data.kinds
          .filter((kind) => present.has(kind))
          .map((kind) => [kind.label, kindColour(kind, dark)]);
    if (!isDiff && sites.some(({ inlined }) => inlined))
      entries.push(["Inlined", kindColour(model.data.kinds[0], dark, 0, "faint")]);
    if (model.side.series.some(({ waitCount }) => waitCount)) entries.push(["Waiting", waitColour(dark)]);
    this.legend.replaceChildren(
      ...entries.map(([label, colour]) => element("span", "", swatch(colour), label)),
    );
  }
}
