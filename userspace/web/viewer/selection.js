// Which samples count: the page's --match, --focus, --ignore, --from and --to.

import { escapePattern } from "./search.js";

/** @import { Func, Model, Series, Span } from "./model.js" */
/** @typedef {{key: string, text: string, test: (value: string) => boolean}} Matcher */

const MATCHER = /^([\w./-]+)\s*(=~|!~|!=|=)\s*(?:"((?:[^"\\]|\\.)*)"|(.*?))\s*(?:,\s*(?=[\w./-]+\s*[=!])|,?$)/;
/** @type {Record<string, number>} in microseconds */
const LENGTH_UNITS = { us: 1, µs: 1, ms: 1e3, s: 1e6, "": 1e6, m: 6e7, min: 6e7, h: 36e8 };

/**
 * Reads `a=b, c=~"d.*"`, with or without braces.
 * @param {string} text
 */
function parseMatchers(text) {
  /** @type {Matcher[]} */
  const matchers = [];
  for (let rest = text.trim().replace(/^\{\s*(.*?)\s*\}$/, "$1"); rest; ) {
    const [whole, key, operator, quoted, bare] = MATCHER.exec(rest) ?? [];
    if (!whole) throw new Error(`Write "${rest}" as key=value, key!=value, key=~regex or key!~regex.`);
    const wanted = quoted?.replace(/\\(["\\])/g, "$1") ?? bare;
    const pattern = operator.endsWith("~") ? new RegExp(`^(?:${wanted})$`) : undefined;
    /** @param {string} value */
    const test = (value) => (pattern?.test(value) ?? value === wanted) !== operator.startsWith("!");
    matchers.push({ key, text: whole.replace(/[,\s]+$/, ""), test });
    rest = rest.slice(whole.length);
  }
  return matchers;
}

/**
 * "+1.5s" or "1500ms" from the start, a time of day, or a date and time.
 * @param {string} text
 * @param {number} start Unix microseconds
 */
function parseTime(text, start) {
  const [, number, unit] = /^\+?\s*(-?\d*\.?\d+)\s*(\D*)$/.exec(text.trim().toLowerCase()) ?? [];
  const day = /^\d\d?:/.test(text.trim()) ? new Date(start / 1000).toDateString() : "";
  const time = number
    ? Math.round(Number(number) * LENGTH_UNITS[unit])
    : Date.parse(`${day} ${text}`.trim()) * 1000 - start;
  if (!Number.isSafeInteger(time)) throw new Error(`Write "${text}" as +1.5s, 14:03:07.2 or a date and time.`);
  return time;
}

/**
 * @param {Model} model
 * @param {string} from
 * @param {string} to
 * @returns {Span | undefined} undefined for all of it
 */
export function parseSpan({ span, side }, from, to) {
  if (!span || !(from || to)) return undefined;
  const chosen = {
    from: from ? parseTime(from, side.start) : span.from,
    to: to ? parseTime(to, side.start) : span.to,
  };
  if (chosen.to <= chosen.from) throw new Error("The range ends before it starts.");
  return chosen;
}

/** @param {Span} [span] as the state keeps it */
export function spanState(span) {
  /** @param {number} time */
  const text = (time) => `${Math.round(time) / 1e6}s`;
  return span ? { from: text(span.from), to: text(span.to) } : { from: "", to: "" };
}

/**
 * By function, as in format/stack_filter.c: a match may go on into the place, but begins in the name.
 * @param {Func[]} functions
 * @param {string} query
 */
function selectFunctions(functions, query) {
  const spellings = functions.map(({ name, where }) => (where ? `${name} (${where})` : name));
  const pattern = new RegExp(query.startsWith("\\Q") ? escapePattern(query.slice(2)) : query);
  return Uint8Array.from(functions, ({ name }, i) => {
    const start = spellings[i].search(pattern);
    return +(query === name || query === spellings[i] || pattern.test(name) || (start >= 0 && start < name.length));
  });
}

/** The samples that pass the matchers and hold the right functions. */
export class Sieve {
  /** @type {Map<Series, Uint8Array>} */
  #admitted = new Map();

  /**
   * @param {Model} model
   * @param {{match: string, focus: string, ignore: string}} state
   */
  constructor(model, { match, focus, ignore }) {
    this.model = model;
    this.matchers = parseMatchers(match);
    const [focused, ignored] = [focus, ignore].map((query) => query && this.#stacksWith(query));
    /** By the model's node. */
    this.stacks = new Uint8Array(model.nodeCount).fill(1);
    for (let node = 0; (focused || ignored) && node < model.nodeCount; node++)
      this.stacks[node] = +((!focused || focused[node]) && !(ignored && ignored[node]));
  }

  /** @param {string} query */
  #stacksWith(query) {
    const { functions, sites, site, parent, nodeCount } = this.model;
    const matches = selectFunctions(functions, query);
    const holds = new Uint8Array(nodeCount);
    for (let node = 1; node < nodeCount; node++)
      holds[node] = holds[parent[node]] | matches[sites[site[node]].func];
    return holds;
  }

  /**
   * By sample.
   * @param {Series} series
   */
  admitted(series) {
    if (!this.#admitted.has(series)) this.#admitted.set(series, this.#sift(series));
    return /** @type {Uint8Array} */ (this.#admitted.get(series));
  }

  /** @param {Series} series */
  #sift(series) {
    const ofCpu = this.matchers.filter(({ key }) => key === "cpu" && series.isTimed);
    const others = this.matchers.filter((matcher) => !ofCpu.includes(matcher));
    const origins = Uint8Array.from(
      series.origins,
      (origin) => +others.every(({ key, test }) => test(series.label(origin, key))),
    );
    const admitted = new Uint8Array(series.length);
    for (let i = 0; i < series.length; i++)
      admitted[i] = origins[series.origin[i]] & this.stacks[series.leaf[i]];
    /** @type {number[]} */
    const cpus = [];
    for (let i = 0; ofCpu.length && i < series.length; i++)
      admitted[i] &= cpus[series.cpu[i]] ??= +ofCpu.every(({ test }) => test(String(series.cpu[i])));
    return admitted;
  }

  /**
   * Why no sample of a series passes, if that is so.
   * @param {Series} series
   */
  whyNothing(series) {
    if (!series.length || this.admitted(series).includes(1)) return "";
    if (!this.stacks.includes(1)) return "No stack passes Focus and Ignore.";
    const keys = this.model.labelKeys();
    for (const { key, text, test } of this.matchers) {
      const values = [...new Set(series.origins.map((origin) => series.label(origin, key)))];
      if (key === "cpu" || values.some(test)) continue;
      if (!keys.includes(key) && key !== "event")
        return `No sample has the label ${key}. The labels are: ${keys.join(", ") || "none"}.`;
      return `Nothing matches ${text}. The values are: ${values.slice(0, 12).join(", ")}${values.length > 12 ? ", …" : "."}`;
    }
    return "No sample passes all of the filters.";
  }
}
