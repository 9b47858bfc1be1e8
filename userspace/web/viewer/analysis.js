// From a model and the state to all that is shown. Each step is redone only when its inputs change.

import { Forest } from "./forest.js";
import { timeOrder } from "./order.js";
import { groupRows } from "./rows.js";
import { matchFunctions, Search } from "./search.js";
import { parseSpan, Sieve } from "./selection.js";
import { Threads } from "./threads.js";
import { functionTree, invertedTree } from "./tree.js";
import { Values } from "./values.js";

/** @import { Model } from "./model.js" */
/** @import { State } from "./state.js" */

export class Memo {
  /** @type {Map<string, {inputs: unknown[], result: unknown}>} */
  #kept = new Map();

  /**
   * The result of `make`, which runs again only when an input has changed.
   * @template T
   * @param {string} name
   * @param {unknown[]} inputs
   * @param {() => T} make
   */
  keep(name, inputs, make) {
    if (!this.#kept.get(name)?.inputs.every((input, i) => input === inputs[i]))
      this.#kept.set(name, { inputs, result: make() });
    return /** @type {T} */ (this.#kept.get(name)?.result);
  }
}

/**
 * What the user typed may make no sense. Then it is left out, and the reason is given.
 * @template T
 * @param {() => T} make
 * @param {() => T} without
 */
function attempt(make, without) {
  try {
    return { result: make(), problem: "" };
  } catch (error) {
    return { result: without(), problem: /** @type {Error} */ (error).message };
  }
}

export class Analysis extends Memo {
  /**
   * @param {Model} model
   * @param {State} state is replaced as it changes
   */
  constructor(model, state) {
    super();
    this.model = model;
    this.state = state;
    this.labels = model.labelKeys();
  }

  get by() {
    const by = this.state.by || this.model.data.by;
    return by === "line" || by === "event" || this.labels.includes(by) ? by : "function";
  }

  get view() {
    return this.state.view === "chart" && !this.model.span ? "" : this.state.view;
  }

  get forest() {
    const { hide } = this.state;
    const label = this.by === "function" || this.by === "line" ? "process" : this.by;
    return this.keep("forest", [label, hide], () => new Forest(this.model, label, hide.split(",")));
  }

  /** @param {string} by */
  grouping(by) {
    const { forest } = this;
    return this.keep(`rows of ${by === "line"}`, [forest, by], () => groupRows(forest, by));
  }

  get #sifting() {
    const { model, state } = this;
    const { match, focus, ignore } = state;
    return this.keep("sieve", [match, focus, ignore], () =>
      attempt(() => new Sieve(model, state), () => new Sieve(model, { match: "", focus: "", ignore: "" })),
    );
  }

  get #timing() {
    const { from, to } = this.state;
    return this.keep("span", [from, to], () =>
      attempt(() => parseSpan(this.model, from, to), () => undefined),
    );
  }

  /** What the tracks are magnified to. */
  get magnified() {
    const [from, to] = this.state.tracks.split("_");
    return attempt(() => parseSpan(this.model, from, to), () => undefined).result;
  }

  get threads() {
    const [measure, sieve] = [this.model.measure(this.state.measure), this.#sifting.result];
    return this.keep("threads", [measure?.series, sieve], () =>
      this.model.span && measure?.series.isTimed ? new Threads(this.model, sieve, measure) : undefined,
    );
  }

  /** The chosen thread's, or 0. A flame chart needs one, and takes the busiest. */
  get tid() {
    if (!this.labels.includes("tid")) return 0;
    return Number(this.state.thread) || (this.view === "chart" && this.threads?.list[0]?.tid) || 0;
  }

  get values() {
    const { forest, tid } = this;
    const { measure, normalize } = this.state;
    const choice = { sieve: this.#sifting.result, span: this.#timing.result, tid };
    const inputs = [forest, measure, normalize, ...Object.values(choice)];
    return this.keep("values", inputs, () => new Values(forest, measure, choice, normalize));
  }

  get problems() {
    const { now, was, measure, choice } = this.values;
    const why = now || was || !measure ? "" : choice.sieve.whyNothing(measure.series);
    return [this.#sifting.problem, this.#timing.problem, why].filter(Boolean);
  }

  get search() {
    const { values, forest } = this;
    const { search } = this.state;
    if (!search) return undefined;
    const matches = this.keep("matches", [forest, search], () => matchFunctions(forest.functions, search));
    return this.keep("search", [values, matches], () => new Search(values, matches));
  }

  /** The function whose callers or lines are shown, or 0. */
  get func() {
    const { forest, view } = this;
    const id = view === "function" || view === "lines" ? this.state.function : "";
    return this.keep("func", [forest, id], () => Math.max(forest.functions.findIndex((f) => f.id === id), 0));
  }

  get trees() {
    const { values, view, func } = this;
    return this.keep("trees", [values, view, func], () => ({
      root: this.#root(values),
      callers: func && view === "function" ? functionTree(values, func, true) : undefined,
    }));
  }

  /** @param {Values} values */
  #root(values) {
    if (this.view === "chart" && this.threads) return timeOrder(values, this.threads);
    return this.view === "inverted" ? invertedTree(values) : functionTree(values, this.func, false);
  }

  /** The widest matches of the search. */
  get matches() {
    const { search, trees } = this;
    return this.keep("boxes", [search, trees], () => search?.boxes(trees.root) ?? []);
  }

  /**
   * The function with most self time.
   * @param {boolean} withLines among those whose lines are known, if there are any
   */
  hottest(withLines) {
    const { func, functions, sites } = this.forest;
    const { now, was } = this.values.sums.tally(func, functions.length).self;
    const lined = withLines ? sites.filter((site) => site.line && now[site.func] + was[site.func]) : [];
    return (lined.length ? lined : sites)
      .map((site) => site.func)
      .reduce((best, i) => (now[i] + was[i] > now[best] + was[best] ? i : best));
  }
}
