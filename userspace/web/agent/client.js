// Requests to the agent, and the token that they carry.

const TOKEN_KEY = "smolder.token";
/** The milliseconds after which an agent that has not answered a cheap question is taken to hang. */
export const ANSWER_DEADLINE = 3000;

/** @typedef {Record<string, string | string[] | undefined>} Query */

export class Unauthorized extends Error {}
/** The agent found fault with the request. */
export class Refused extends Error {}

/** @param {string} token */
export function keepToken(token) {
  localStorage.setItem(TOKEN_KEY, token.trim());
}

export function hasToken() {
  return Boolean(localStorage.getItem(TOKEN_KEY));
}

/**
 * Moves a token out of the address, so that a copied link does not carry it. One that the agent
 * refuses does not replace the token that is kept.
 */
export async function takeTokenFromLink() {
  const url = new URL(location.href);
  const fragment = new URLSearchParams(url.hash.slice(1).replaceAll("+", "%2B"));
  const token = (fragment.get("token") ?? url.searchParams.get("token"))?.trim();
  if (token === undefined) return false;
  url.hash = url.hash.replace(/(^#|&)token=[^&]*/, "");
  url.searchParams.delete("token");
  history.replaceState(null, "", url);
  const isGood = () => request("time", {}, AbortSignal.timeout(ANSWER_DEADLINE), token).then(() => true, () => false);
  if (!hasToken() || (await isGood())) keepToken(token);
  return true;
}

/**
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function request(route, query, signal, token = localStorage.getItem(TOKEN_KEY)) {
  // Relative, for a proxy's path prefix; and without a password that the address may hold.
  const url = new URL(`api/v1/${route}`, location.origin + location.pathname);
  for (const [key, value] of Object.entries(query))
    for (const each of [value ?? []].flat()) if (each) url.searchParams.append(key, each);
  const headers = new Headers({ "X-Requested-With": "smolder" });
  if (token && /^[!-~]+$/.test(token)) headers.set("Authorization", `Bearer ${token}`);

  const response = await fetch(url, { headers, signal });
  if (response.status === 401) throw new Unauthorized();
  if (!response.ok) throw new (response.status === 400 ? Refused : Error)((await response.text()).trim());
  return response;
}

/**
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function requestJson(route, query, signal) {
  return (await request(route, query, signal)).json();
}

/**
 * The parts of a profile's range that were not recorded.
 * @param {Headers} headers
 * @param {string} prefix "Smolder", or "Smolder-Base"
 */
export function gapsOf(headers, prefix) {
  const gaps = (headers.get(`${prefix}-Gaps`) ?? "").split(",").filter(Boolean);
  return gaps.map((gap) => gap.split("-").map(Number)).map(([from, to]) => ({ from, to }));
}

/** Holds the answer to one changing question. Asking anew cancels what is still under way. */
export class Latest {
  #key = "";
  #controller = new AbortController();
  /** @type {Promise<{data: any, headers: Headers}>} */
  #answer = new Promise(() => {});

  /** @param {string} route */
  constructor(route) {
    this.route = route;
  }

  /**
   * @param {Query} query
   * @param {unknown} version the same query is asked again once this has changed
   */
  get(query, version) {
    const key = JSON.stringify([query, version]);
    if (key === this.#key) return this.#answer;
    this.#controller.abort();
    this.#controller = new AbortController();
    this.#key = key;
    this.#answer = request(this.route, query, this.#controller.signal)
      .then(async (response) => ({ data: await response.json(), headers: response.headers }))
      .catch((error) => {
        if (this.#key === key) this.#key = "";
        throw error;
      });
    return this.#answer;
  }
}
