// What is shown, kept in the URL's fragment. Keys that do not start with "v." are the host page's.

const DEFAULT_STATE = {
  view: "", // "inverted", "chart", or for `function`: "function" (callers and callees) or "lines"
  function: "",
  zoom: "",
  callers: "", // the zoom among the callers
  search: "",
  measure: "",
  sort: "", // a column, with "-" in front for the reverse order
  sums: "", // "total" for a diff's table of totals
  normalize: "",
  match: "",
  from: "",
  to: "",
  focus: "",
  ignore: "",
  hide: "", // such as "kernel,inlined"
  by: "", // "function", "line" or a label
  thread: "", // a tid
  tracks: "", // what the tracks are magnified to, as "1.5s_2s"
  table: "", // "off"
  theme: "", // "light" or "dark"
};

/** @typedef {typeof DEFAULT_STATE} State */

const STATE_KEYS = /** @type {(keyof State)[]} */ (Object.keys(DEFAULT_STATE));

export function readState() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const state = { ...DEFAULT_STATE };
  for (const key of STATE_KEYS) state[key] = parameters.get(`v.${key}`) ?? state[key];
  return state;
}

/**
 * @param {State} state
 * @param {boolean} isStep whether the Back button should undo it
 */
export function writeState(state, isStep) {
  const parameters = new URLSearchParams(location.hash.slice(1));
  for (const key of STATE_KEYS) {
    if (state[key] === DEFAULT_STATE[key]) parameters.delete(`v.${key}`);
    else parameters.set(`v.${key}`, state[key]);
  }
  const url = new URL(location.href);
  url.hash = parameters.toString();
  if (url.href !== location.href)
    history[isStep ? "pushState" : "replaceState"](history.state, "", url);
}
