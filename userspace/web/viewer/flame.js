// One flame graph. The canvas is only as tall as its window, and is redrawn as that scrolls.

import { changeColour, kindColour } from "./colours.js";
import { element } from "./dom.js";

/** @import { Box } from "./tree.js" */

const ROW = 20;
const NARROWEST = 0.5;

/**
 * @typedef {{box: Box, x: number, width: number}} Placed
 * @typedef {{dark: boolean, matches?: Uint8Array, marked?: number}} Look
 *
 * @typedef {object} FlameEvents
 * @property {(box: Box) => void} zoom
 * @property {(box?: Box, pointer?: MouseEvent) => void} point
 */

export class Flame {
  /** @type {Placed[][]} */
  #rows = [];
  /**
   * Runs of boxes too narrow to draw. Left blank, they would pass for their parent's own time.
   * @type {{depth: number, x: number, width: number}[]}
   */
  #slivers = [];
  /** @type {Box | undefined} */
  zoom;
  /** @type {Box | undefined} the box under the pointer, or chosen with the arrow keys */
  cursor;
  /** @type {Look} */
  look = { dark: false };

  /**
   * @param {string} label
   * @param {boolean} upward whether the root is at the bottom
   * @param {FlameEvents} events
   */
  constructor(label, upward, events) {
    this.upward = upward;
    this.events = events;
    this.canvas = element("canvas");
    this.content = element("div", "sv-rows", this.canvas);
    this.element = element("div", "sv-flame", this.content);
    this.element.tabIndex = 0;
    this.element.setAttribute("role", "application");
    this.element.setAttribute("aria-label", `${label}. Arrow keys move, Enter zooms.`);
    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => this.#onKey(event));
    this.canvas.addEventListener("mousemove", (event) => this.#point(this.#boxAt(event), event));
    this.canvas.addEventListener("mouseleave", () => this.#point());
    this.canvas.addEventListener("click", (event) => {
      const box = this.#boxAt(event);
      if (box) events.zoom(box);
    });
    new ResizeObserver(() => this.#layOut()).observe(this.element);
  }

  /**
   * @param {Box} zoom
   * @param {Look} look
   */
  show(zoom, look) {
    this.look = look;
    if (zoom === this.zoom) return this.draw();
    // The keys go on from where a search or a zoom has led.
    const hasMoved = this.cursor && zoom.direction === this.zoom?.direction;
    this.cursor = zoom.parent || hasMoved ? zoom : undefined;
    this.zoom = zoom;
    this.#layOut();
    this.#reveal(zoom.depth, 3);
  }

  /** @param {number} scale */
  #placeNextRow(scale) {
    const depth = this.#rows.length;
    const row = [];
    for (const placed of this.#rows[depth - 1]) {
      let [x, runStart] = [placed.x, placed.x];
      const endRun = () => {
        if (x - runStart >= 1) this.#slivers.push({ depth, x: runStart, width: x - runStart });
      };
      for (const box of placed.box.children) {
        const width = box.size * scale;
        if (width >= NARROWEST) {
          endRun();
          row.push({ box, x, width });
          runStart = x + width;
        }
        x += width;
      }
      endRun();
    }
    return row;
  }

  /**
   * In time order, each pixel shows the box at its middle, however narrow that is.
   * @param {number} scale
   */
  #placeNextRowInTime(scale) {
    const row = [];
    for (const placed of this.#rows[this.#rows.length - 1])
      for (const box of placed.box.children) {
        const left = ((box.start ?? 0) - (this.zoom?.start ?? 0)) * scale;
        const [x, right] = [Math.round(left), Math.round(left + box.size * scale)];
        if (right > x) row.push({ box, x, width: right - x });
      }
    return row;
  }

  #layOut() {
    const { clientWidth: width, clientHeight: height, scrollTop } = this.element;
    const fromBottom = this.content.offsetHeight - this.canvas.offsetHeight - scrollTop;
    if (!this.zoom || !width) return;
    const scale = width / (this.zoom.size || 1);
    this.#rows = [];
    for (let box = /** @type {Box | undefined} */ (this.zoom); box; box = box.parent)
      this.#rows.push([{ box, x: 0, width }]);
    this.#rows.reverse();
    this.#slivers = [];
    const place = this.zoom.start === undefined ? this.#placeNextRow : this.#placeNextRowInTime;
    for (let row; (row = place.call(this, scale)).length; ) this.#rows.push(row);
    this.height = Math.max((this.#rows.length + 1) * ROW, height);
    this.content.style.height = `${this.height}px`;
    this.canvas.style.height = `${height}px`;
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    if (this.upward) this.element.scrollTop = this.height - height - fromBottom;
    this.draw();
  }

  /**
   * A row's top edge in the window.
   * @param {number} depth
   */
  #top(depth) {
    const top = this.upward ? (this.height ?? 0) - (depth + 1) * ROW : depth * ROW;
    return top - this.element.scrollTop;
  }

  /**
   * @param {number} depth
   * @param {number} margin rows to keep in sight on each side
   */
  #reveal(depth, margin) {
    const top = this.#top(depth);
    const below = this.element.clientHeight - top - ROW;
    if (top >= 0 && below >= (margin ? ROW : 0)) return;
    const toTop = margin ? !this.upward : top < 0;
    this.element.scrollTop += toTop ? top - margin * ROW : margin * ROW - below;
    this.draw();
  }

  /** @param {MouseEvent} event */
  #boxAt({ offsetX, offsetY }) {
    const fromRoot = offsetY - this.#top(0);
    const row = this.#rows[Math.floor(fromRoot / ROW) * (this.upward ? -1 : 1)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.box;
  }

  /**
   * @param {Box} [box]
   * @param {MouseEvent} [pointer]
   */
  #point(box, pointer) {
    if (box !== this.cursor) {
      this.cursor = box;
      this.canvas.style.cursor = box ? "pointer" : "";
      this.draw();
    }
    this.events.point(box, pointer);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const placed = this.cursor && this.#rows[this.cursor.depth]?.some((p) => p.box === this.cursor);
    const box = placed ? this.cursor : this.zoom;
    if (!box || event.altKey || event.ctrlKey || event.metaKey) return;
    const row = this.#rows[box.depth];
    const at = row.findIndex((other) => other.box === box);
    const widestChild = this.#rows[box.depth + 1]
      ?.filter((other) => other.box.parent === box)
      .sort((a, b) => b.width - a.width)[0]?.box;
    /** @type {Record<string, Box | undefined>} */
    const moves = {
      ArrowLeft: row[at - 1]?.box,
      ArrowRight: row[at + 1]?.box,
      ArrowUp: this.upward ? widestChild : box.parent,
      ArrowDown: this.upward ? box.parent : widestChild,
    };
    if (event.key in moves) {
      const next = moves[event.key] ?? box;
      this.#point(next);
      this.#reveal(next.depth, 0);
    } else if (event.key === "Enter") this.events.zoom(box);
    else if (event.key === "Backspace") this.events.zoom(this.zoom?.parent ?? this.zoom ?? box);
    else return;
    event.preventDefault();
  }

  /** @param {Box} box */
  #fill(box) {
    const { dark, matches } = this.look;
    const { values } = box.direction;
    if (values.isDiff) return changeColour(box.now, values.isReal(box) ? box.was : box.now, dark);
    if (matches?.[box.func]) return dark ? "#b0308f" : "#f58ad8";
    return kindColour(box.info.kind, dark, box.info.jitter, box.site.inlined ? "faint" : "plain");
  }

  /** @param {Box} box */
  #isFaded(box) {
    const { matches } = this.look;
    return matches ? !matches[box.func] : box.depth < (this.zoom?.depth ?? 0);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Placed} placed
   * @param {number} y
   */
  #drawBox(context, { box, x, width }, y) {
    context.globalAlpha = this.#isFaded(box) ? 0.4 : 1;
    context.fillStyle = this.#fill(box);
    if (width > 6) {
      context.beginPath();
      context.roundRect(x, y, width - 1, ROW - 1, 2.5);
      context.fill();
    } else context.fillRect(x, y, width > 2 ? width - 0.5 : width, ROW - 1);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Placed} placed
   * @param {number} y
   * @param {number} characterWidth
   */
  #drawLabel(context, { box, x, width }, y, characterWidth) {
    const room = Math.floor((width - 8) / characterWidth);
    const isMarked = box === this.cursor || box.func === this.look.marked;
    if (room < 3 && !isMarked) return;
    const { name } = box.info;
    const label = name.length > room ? `${name.slice(0, room - 1)}…` : name;
    context.globalAlpha = this.#isFaded(box) ? 0.72 : 1;
    if (room >= 3) context.fillText(label, x + 4, y + ROW / 2, width - 6);
    if (isMarked) context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 0.5), ROW - 2);
  }

  /**
   * Pales the times at which the thread has no samples.
   * @param {CanvasRenderingContext2D} context
   */
  #drawGaps(context) {
    const { gaps = [], start = 0, size = 1 } = this.zoom ?? {};
    const { clientWidth, clientHeight } = this.element;
    context.save();
    context.globalCompositeOperation = "destination-out";
    context.globalAlpha = 0.5;
    context.beginPath();
    for (const gap of gaps) {
      const [left, right] = [gap.from, gap.to].map((time) => Math.round(((time - start) / size) * clientWidth));
      if (right > left) context.rect(left, 0, right - left, clientHeight);
    }
    context.fill();
    context.restore();
  }

  draw() {
    const context = this.canvas.getContext("2d");
    if (!context) return;
    const { clientWidth, clientHeight } = this.element;
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, clientWidth, clientHeight);
    context.font = `11.5px ${getComputedStyle(this.canvas).fontFamily}`;
    context.textBaseline = "middle";
    const characterWidth = context.measureText("m").width;
    const [first, step] = [this.#top(0), this.upward ? -ROW : ROW];
    context.globalAlpha = 0.25;
    context.fillStyle = "#888";
    for (const { depth, x, width } of this.#slivers)
      context.fillRect(x, first + depth * step, width, ROW - 1);
    const inSight = this.#rows
      .map((row, depth) => ({ row, y: first + depth * step }))
      .filter(({ y }) => y > -ROW && y < clientHeight);
    for (const { row, y } of inSight) for (const placed of row) this.#drawBox(context, placed, y);
    this.#drawGaps(context);
    context.fillStyle = context.strokeStyle = this.look.dark ? "#f4f1ee" : "#1d1b1a";
    for (const { row, y } of inSight)
      for (const placed of row) this.#drawLabel(context, placed, y, characterWidth);
  }

  /** What is laid out, in the coordinates of the browser's window. */
  boxes() {
    const { left, top, width: shown } = this.canvas.getBoundingClientRect();
    return (shown ? this.#rows.flat() : []).map(({ box, x, width }) => ({
      name: box.info.name,
      x: left + x,
      y: top + this.#top(box.depth),
      width,
      height: ROW,
      value: box.now,
      base: box.was,
    }));
  }
}
