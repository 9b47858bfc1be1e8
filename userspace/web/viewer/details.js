// What is said around the graph: the tooltip, the legend and the status line.

import { changeColour, kindColour } from "./colours.js";
import { element, swatch } from "./dom.js";
import { formatChange, formatShare, formatValue } from "./units.js";

/** @import { Values } from "./model.js" */
/** @import { Box } from "./tree.js" */

/**
 * @param {Values} values
 * @param {{now: number, was: number}} amount
 */
function describeAmount({ unit, isDiff, now: sum }, { now, was }) {
  if (!isDiff) return `${formatValue(now, unit)} (${formatShare(now, sum)})`;
  const percent = was && now ? `, ${formatChange(Math.round((100 * (now - was)) / was), "")}%` : "";
  const change = formatChange(now - was, unit) + percent;
  return `${formatValue(was, unit)} → ${formatValue(now, unit)} (${change})`;
}

/** @param {Box} box */
function boxFacts(box) {
  const { values, callers } = box.direction;
  const { file, line, inlined, compiled } = box.site;
  const { kind, place } = box.info;
  const self = { now: 0, was: 0 };
  for (const node of callers ? [] : box.nodes) {
    self.now += values.self.now[node];
    self.was += values.self.was[node];
  }
  const manner = [kind.label, inlined && "inlined", compiled && "compiled"];
  return [
    ["Total", describeAmount(values, box)],
    ["Self", callers ? "" : describeAmount(values, self)],
    ["Source", box.func && file ? (line ? `${file}:${line}` : file) : ""],
    ["Binary", place === file ? "" : place],
    ["Kind", box.func ? manner.filter(Boolean).join(", ") : ""],
  ].filter(([, text]) => text);
}

export class Details {
  /** @type {Box | undefined} */
  #box;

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
   * @param {Box} [box]
   * @param {MouseEvent} [pointer] without one, only the status line speaks
   */
  point(box, pointer) {
    this.tooltip.hidden = !box || !pointer;
    if (!box) {
      this.status.textContent = "Click a frame to zoom, or a row for its callers and callees.";
    } else if (box !== this.#box) {
      const facts = boxFacts(box);
      const list = facts.flatMap(([term, text]) => [element("dt", "", term), element("dd", "", text)]);
      const title = element("b", "", box.info.name);
      const summary = facts.map(([term, text]) => (term === "Self" ? `self ${text}` : text)).join(" · ");
      this.status.replaceChildren(title.cloneNode(true), " ", summary);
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
  showLegend({ isDiff, model }, dark) {
    const present = new Set(model.functions.slice(1).map(({ kind }) => kind));
    const entries = isDiff
      ? [
          ["Shrank", changeColour(0, 1, dark)],
          ["Same", changeColour(1, 1, dark)],
          ["Grew", changeColour(1, 0, dark)],
        ]
      : model.data.kinds
          .filter((kind) => present.has(kind))
          .map((kind) => [kind.label, kindColour(kind, dark)]);
    if (!isDiff && model.data.sites.some((flags, i) => i % 3 === 2 && flags & 1))
      entries.push(["Inlined", kindColour(model.data.kinds[0], dark, 0, true)]);
    this.legend.replaceChildren(
      ...entries.map(([label, colour]) => element("span", "", swatch(colour), label)),
    );
  }
}
