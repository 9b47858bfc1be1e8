// A track for each thread. Only those in sight are drawn, so there can be any number.

import { button, element } from "./dom.js";
import { Lanes } from "./lanes.js";
import { Ruler, spanText, timeText } from "./ruler.js";
import { formatValue } from "./units.js";

/** @import { Forest } from "./forest.js" */
/** @import { Span } from "./model.js" */
/** @import { Timing } from "./ruler.js" */
/** @import { Thread, Threads } from "./threads.js" */

const TRACK = 22;
const TRACKS_IN_SIGHT = 6.5;
const OVERVIEW = 34;
const LEAST_DRAG = 3;

/**
 * @typedef {object} TrackEvents
 * @property {(span: Span | undefined, isDone: boolean) => void} range
 * @property {(span?: Span) => void} magnify
 * @property {(thread?: Thread) => void} thread
 * @property {(name: string, facts: string) => void} say in the status line
 *
 * @typedef {object} Scene
 * @property {Threads} threads
 * @property {Forest} forest
 * @property {Timing} timing
 * @property {Span} whole what the tracks cover
 * @property {boolean} isMagnified
 * @property {Span} [range]
 * @property {number} tid
 * @property {boolean} dark
 */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function freshPen(canvas, width, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

/**
 * @param {HTMLElement} overlay
 * @param {Span} span
 * @param {Span} whole
 */
function placeOver(overlay, span, whole) {
  const [left, right] = [span.from, span.to].map((time) =>
    Math.min(Math.max((100 * (time - whole.from)) / (whole.to - whole.from), 0), 100),
  );
  Object.assign(overlay.style, { left: `${left}%`, width: `${right - left}%` });
  return overlay;
}

export class Tracks {
  /** @type {Scene | undefined} */
  scene;
  /** @type {Lanes | undefined} */
  #lanes;
  /** The highest bar of all threads together. */
  #peak = 0;
  /** @type {{x: number, moved: boolean, thread?: Thread} | undefined} */
  #drag;

  /** @param {TrackEvents} events */
  constructor(events) {
    this.events = events;
    this.ruler = new Ruler();
    this.magnify = button("Magnify", "Show only the range in the tracks", () =>
      events.magnify(this.scene?.range),
    );
    this.showAll = button("Show all", "Show the whole recording in the tracks", () => events.magnify());
    this.all = button("", "Show every thread", () => events.thread(), "sv-thread");
    this.overview = element("canvas");
    this.canvas = element("canvas");
    this.names = element("div", "sv-threads");
    this.content = element("div", "", element("div", "sv-lanes", this.names, this.canvas));
    this.list = element("div", "sv-tracklist", this.content);
    this.list.tabIndex = 0;
    this.list.ariaLabel = "Threads. Up and down choose one; left and right move the range.";
    this.caption = element("span");
    this.shade = element("div", "sv-range", this.caption);
    const actions = element("div", "sv-trackbar", this.magnify, this.showAll);
    const head = element("div", "sv-trackhead", actions, this.ruler.element, this.all, this.overview);
    this.cover = element("div", "sv-cover", this.shade);
    this.element = element("div", "sv-tracks", head, this.list, this.cover);

    this.list.addEventListener("scroll", () => this.#drawThreads());
    this.list.addEventListener("keydown", (event) => this.#onKey(event));
    for (const target of [this.ruler.element, this.overview, this.canvas]) this.#listen(target);
    this.canvas.addEventListener("pointermove", (event) => this.#describe(event));
    new ResizeObserver(() => this.#layOut()).observe(this.list);
  }

  /** @param {Scene} scene */
  show(scene) {
    const old = this.scene;
    const { threads, whole, range, timing } = scene;
    this.scene = scene;
    if (threads !== old?.threads) {
      const count = threads.list.length;
      this.content.style.height = `${count * TRACK}px`;
      if (count !== old?.threads.list.length)
        this.list.style.height = `${Math.min(count, TRACKS_IN_SIGHT) * TRACK + 2}px`;
      this.all.textContent = count === 1 ? "1 thread" : `All ${formatValue(count, "count")} threads`;
    }
    const isSame = threads === old?.threads && scene.forest === old.forest && scene.dark === old.dark;
    if (!isSame || whole.from !== old.whole.from || whole.to !== old.whole.to) this.#layOut();
    else if (scene.tid !== old.tid) this.#drawThreads();
    if (scene.tid !== old?.tid) this.#reveal();
    this.ruler.show(timing, whole);
    this.all.ariaPressed = String(!scene.tid);
    this.magnify.hidden = !range || (range.from === whole.from && range.to === whole.to);
    this.showAll.hidden = !scene.isMagnified;
    this.shade.hidden = !range;
    if (!range) return;
    placeOver(this.shade, range, whole);
    this.caption.textContent = formatValue((range.to - range.from) * 1000, "nanoseconds");
    this.shade.title = spanText(timing, range);
  }

  #layOut() {
    const width = this.overview.clientWidth;
    if (!this.scene || !width) return;
    const { threads, forest, whole, dark } = this.scene;
    this.#lanes = new Lanes(threads, forest, whole, width);
    const lane = this.#lanes.measure(threads.list);
    this.#peak = lane.peak;
    const place = { top: 3, height: OVERVIEW - 4, dark, full: lane.peak };
    this.#lanes.draw(freshPen(this.overview, width, OVERVIEW), lane, place);
    this.cover.style.width = `${width}px`;
    const { data, side } = forest.model;
    const gaps = (data.gaps ?? []).map(({ from, to }) => {
      const span = { from: from * 1000 - side.start, to: to * 1000 - side.start };
      return placeOver(element("div", "sv-unrecorded"), span, whole);
    });
    this.cover.replaceChildren(...gaps, this.shade);
    this.#drawThreads();
  }

  #drawThreads() {
    if (!this.scene || !this.#lanes) return;
    const { threads, dark, tid } = this.scene;
    const first = Math.floor(this.list.scrollTop / TRACK);
    const shown = threads.list.slice(first, first + Math.ceil(this.list.clientHeight / TRACK) + 1);
    const pen = freshPen(this.canvas, this.#lanes.width, shown.length * TRACK);
    this.content.style.paddingTop = `${first * TRACK}px`;
    this.names.replaceChildren(...shown.map((thread) => this.#label(thread, threads)));
    for (const [row, thread] of shown.entries()) {
      const full = threads.running?.isTime ? 1 : this.#peak;
      pen.globalAlpha = tid && thread.tid !== tid ? 0.35 : 1;
      const place = { top: row * TRACK + 3, height: TRACK - 5, dark, full };
      this.#lanes.draw(pen, this.#lanes.measure([thread]), place);
    }
  }

  /**
   * @param {Thread} thread
   * @param {Threads} threads
   */
  #label(thread, { running, waiting, processCount }) {
    const { name, process, pid, tid, ran, waited } = thread;
    const facts = [
      `${name}: thread ${tid} of ${process} (${pid})`,
      running && `${running.isTime ? "ran" : running.name} ${formatValue(ran, running.weight.unit)}`,
      waiting && `waited ${formatValue(waited, "nanoseconds")}`,
    ];
    const text = processCount > 1 && name !== process ? `${process} › ${name}` : name;
    const label = button("", facts.filter(Boolean).join("\n"), () => this.#toggle(thread), "sv-thread");
    label.append(element("span", "", text), element("small", "", String(tid)));
    label.ariaPressed = String(tid === this.scene?.tid);
    label.tabIndex = -1;
    label.addEventListener("mousedown", (event) => {
      event.preventDefault();
      this.list.focus();
    });
    return label;
  }

  /** @param {Thread} [thread] */
  #toggle(thread) {
    this.events.thread(thread?.tid === this.scene?.tid ? undefined : thread);
  }

  #chosenRow() {
    return this.scene?.threads.list.findIndex(({ tid }) => tid === this.scene?.tid) ?? -1;
  }

  #reveal() {
    const top = this.#chosenRow() * TRACK;
    if (top < 0) return;
    const { scrollTop, clientHeight } = this.list;
    this.list.scrollTop = Math.min(Math.max(scrollTop, top + TRACK - clientHeight), top);
  }

  /** @param {number} clientX */
  #timeAt(clientX) {
    const { from, to } = this.scene?.whole ?? { from: 0, to: 0 };
    const { left, width } = this.overview.getBoundingClientRect();
    return from + Math.min(Math.max((clientX - left) / width, 0), 1) * (to - from);
  }

  /** @param {PointerEvent} event */
  #threadAt({ clientY }) {
    return this.scene?.threads.list[Math.floor((clientY - this.content.getBoundingClientRect().top) / TRACK)];
  }

  /** @param {PointerEvent} event */
  #describe(event) {
    const thread = this.#threadAt(event);
    if (!this.scene || !thread || this.#drag) return;
    const { threads, forest, timing, whole } = this.scene;
    const [time, pixel] = [this.#timeAt(event.clientX), (whole.to - whole.from) / this.canvas.clientWidth];
    const { series, index = 0 } = threads.sampleAt(thread, time, 2 * pixel) ?? {};
    const endings = series && forest.endingsOf(series);
    const owner = endings && forest.functions[forest.func[endings.owner[endings.of[index]]]].name;
    const waited = series?.waited[index];
    const doing = waited ? `waits ${formatValue(waited * 1000, "nanoseconds")} in` : "runs";
    this.events.say(thread.name, `at ${timeText(timing, time, pixel)} ${owner ? `${doing} ${owner}` : "has no sample"}`);
  }

  /** @param {HTMLElement} target */
  #listen(target) {
    /** @type {(event: PointerEvent, isDone: boolean) => void} */
    const follow = ({ clientX }, isDone) => {
      const drag = this.#drag;
      if (!drag) return;
      drag.moved ||= Math.abs(clientX - drag.x) >= LEAST_DRAG;
      if (isDone) this.#drag = undefined;
      const [from, to] = [drag.x, clientX].sort((a, b) => a - b).map((x) => this.#timeAt(x));
      if (drag.moved) this.events.range(to - from >= 1 ? { from, to } : undefined, isDone);
      else if (isDone && drag.thread) this.#toggle(drag.thread);
      else if (isDone) this.events.range(undefined, true);
    };
    target.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      const thread = target === this.canvas ? this.#threadAt(event) : undefined;
      this.#drag = { x: event.clientX, moved: false, thread };
      target.setPointerCapture(event.pointerId);
    });
    target.addEventListener("pointermove", (event) => follow(event, false));
    target.addEventListener("pointerup", (event) => follow(event, true));
    target.addEventListener("pointercancel", () => (this.#drag = undefined));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
    if (!this.scene || !step || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const { threads, whole, range } = this.scene;
    if (event.key === "ArrowUp" || event.key === "ArrowDown")
      return this.events.thread(threads.list[Math.min(this.#chosenRow() + step, threads.list.length - 1)]);
    const length = range ? range.to - range.from : (whole.to - whole.from) / 10;
    const wanted = range ? range.from + (step * length) / 2 : whole.from;
    const from = Math.max(Math.min(wanted, whole.to - length), whole.from);
    this.events.range({ from, to: from + length }, true);
  }
}
