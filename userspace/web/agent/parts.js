// The page's elements.

/**
 * Typed as an input, which has all that is used of the other elements too.
 * @param {string} id
 */
export function part(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/**
 * @param {string} caption
 * @param {string} hint
 * @param {() => void} action
 */
export function newButton(caption, hint, action) {
  const properties = { textContent: caption, title: hint, onclick: action };
  return Object.assign(document.createElement("button"), properties);
}
