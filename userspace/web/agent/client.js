// Requests to the agent, and the token that they carry.

const TOKEN_KEY = "smolder.token";

/** @typedef {Record<string, string | string[] | undefined>} Query */

export class Unauthorized extends Error {}

/** @param {string} token */
export function keepToken(token) {
  localStorage.setItem(TOKEN_KEY, token.trim());
}

export function hasToken() {
  return Boolean(localStorage.getItem(TOKEN_KEY));
}

/** Moves a token out of the address, so that a copied link does not carry it. */
export function takeTokenFromLink() {
  const url = new URL(location.href);
  const fragment = new URLSearchParams(url.hash.slice(1).replaceAll("+", "%2B"));
  const token = fragment.get("token") ?? url.searchParams.get("token");
  if (token === null) return false;
  keepToken(token);
  url.hash = url.hash.replace(/(^#|&)token=[^&]*/, "");
  url.searchParams.delete("token");
  history.replaceState(null, "", url);
  return true;
}

/**
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function request(route, query, signal) {
  // Relative, for a proxy's path prefix; and without a password that the address may hold.
  const url = new URL(`api/v1/${route}`, location.origin + location.pathname);
  for (const [key, value] of Object.entries(query))
    for (const each of [value ?? []].flat()) if (each) url.searchParams.append(key, each);
  const headers = new Headers({ "X-Requested-With": "smolder" });
  const token = localStorage.getItem(TOKEN_KEY);
  if (token && /^[!-~]+$/.test(token)) headers.set("Authorization", `Bearer ${token}`);

  const response = await fetch(url, { headers, signal });
  if (response.status === 401) throw new Unauthorized();
  if (!response.ok) throw new Error((await response.text()).trim());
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

/** Holds the answer to one changing question. Asking anew cancels what is still under way. */
export class Latest {
  #key = "";
  #controller = new AbortController();
  /** @type {Promise<any>} */
  #answer = Promise.resolve();

  /** @param {string} route */
  constructor(route) {
    this.route = route;
  }

  /** @param {Query} query */
  get(query) {
    const key = JSON.stringify(query);
    if (key === this.#key) return this.#answer;
    this.#controller.abort();
    this.#controller = new AbortController();
    this.#key = key;
    this.#answer = requestJson(this.route, query, this.#controller.signal).catch((error) => {
      if (this.#key === key) this.#key = "";
      throw error;
    });
    return this.#answer;
  }
}
