// What the page shows, kept in the URL's fragment beside the viewer's "v." keys.

/** @typedef {{from: number, to: number}} Range Unix milliseconds */

/**
 * @typedef {object} PageState
 * @property {number} last the seconds up to now that are shown, unless there is a `view`
 * @property {Range | undefined} view
 * @property {Range | undefined} range what the flame graph covers, if not the last hour that is shown
 * @property {Range | undefined} base what it is compared with
 * @property {number} heat the middle of the heat map, or 0 to follow the range
 * @property {string[]} match
 * @property {string} event
 * @property {string} by
 * @property {string} zone "" for the host's
 */

const DEFAULTS = { last: "900", heat: "0", event: "", by: "service", zone: "" };

/** @param {number} time as the API takes it */
export function unixSeconds(time) {
  return (time / 1000).toFixed(3);
}

/** @param {string | null} text */
function parseRange(text) {
  const [from, to] = (text ?? "").split("-").map((part) => Math.round(Number(part) * 1000));
  return from > 0 && to > from && to < 9e12 ? { from, to } : undefined;
}

/** @returns {PageState} */
export function loadState() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const text = { ...DEFAULTS, ...Object.fromEntries(fragment) };
  return {
    last: Number(text.last) > 0 ? Number(text.last) : Number(DEFAULTS.last),
    view: parseRange(fragment.get("view")),
    range: parseRange(fragment.get("range")),
    base: parseRange(fragment.get("base")),
    heat: Number(text.heat) * 1000 || 0,
    match: fragment.getAll("match"),
    event: text.event,
    by: text.by,
    zone: text.zone,
  };
}

/**
 * @param {PageState} state
 * @param {boolean} isStep whether the Back button should undo it
 */
export function saveState(state, isStep = true) {
  const fragment = new URLSearchParams(location.hash.slice(1));
  /** @type {(key: string, values: string[]) => void} */
  const put = (key, values) => {
    fragment.delete(key);
    for (const value of values) fragment.append(key, value);
  };
  const plain = { ...state, heat: Math.round(state.heat / 1000) };
  for (const key of /** @type {(keyof typeof DEFAULTS)[]} */ (Object.keys(DEFAULTS)))
    put(key, String(plain[key]) === DEFAULTS[key] ? [] : [String(plain[key])]);
  for (const key of /** @type {const} */ (["view", "range", "base"])) {
    const range = state[key];
    put(key, range ? [`${unixSeconds(range.from)}-${unixSeconds(range.to)}`] : []);
  }
  put("match", state.match);
  const url = new URL(location.href);
  url.hash = fragment.toString();
  if (url.href !== location.href) history[isStep ? "pushState" : "replaceState"](null, "", url);
}

/**
 * @param {number} middle
 * @param {number} length
 * @returns {Range}
 */
export function rangeAround(middle, length) {
  const from = Math.round(middle - length / 2);
  return { from, to: from + Math.round(length) };
}

/** @param {Range} range */
export function middleOf(range) {
  return (range.from + range.to) / 2;
}
