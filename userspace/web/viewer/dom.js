// Building elements. Text only ever goes in as text nodes, so no name can become markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} label
 * @param {string} hint
 * @param {() => void} action
 */
export function button(label, hint, action, className = "") {
  const made = element("button", className, label);
  made.type = "button";
  made.title = hint;
  made.addEventListener("click", action);
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element("i", "sv-swatch");
  made.style.background = colour;
  return made;
}

/**
 * @param {HTMLSelectElement} menu
 * @param {string[][]} choices values and their captions
 * @param {string} chosen is added if it is not among them
 */
export function offerOptions(menu, choices, chosen) {
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen]];
  // Replacing the options would close the menu under someone who is choosing.
  if (menu.dataset.choices !== JSON.stringify(all))
    menu.replaceChildren(...all.map(([value, caption]) => new Option(caption, value)));
  menu.dataset.choices = JSON.stringify(all);
  menu.value = chosen;
}
