// The bar of fields that select samples, as the flags of the same names do.

import { button, element } from "./dom.js";

/** @import { State } from "./state.js" */

/** @type {[keyof State, string, string][]} */
const FIELDS = [
  ["match", "Match", "thread=~worker.*"],
  ["focus", "Focus", "keep stacks with…"],
  ["ignore", "Ignore", "drop stacks with…"],
  ["from", "From", "+1.5s"],
  ["to", "To", "+2s"],
];
const HIDEABLE = ["kernel", "native", "inlined"];

/** @type {Partial<State>} */
export const NO_FILTERS = { match: "", focus: "", ignore: "", hide: "", from: "", to: "", thread: "" };

export class Filters {
  /** Whether the user has asked for it. It also shows while it has any effect. */
  isOpen = false;

  /** @param {(changes: Partial<State>) => void} change */
  constructor(change) {
    this.fields = FIELDS.map(([key, label, placeholder]) => {
      const input = Object.assign(element("input", `sv-${key}`), { placeholder, spellcheck: false });
      input.addEventListener("change", () => change({ [key]: input.value.trim() }));
      return { key, input, label: element("label", "", label, input) };
    });
    this.hide = HIDEABLE.map((kind) =>
      button(kind, `Fold ${kind} frames into their callers`, () => {
        const hidden = HIDEABLE.filter((each, i) => (this.hide[i].ariaPressed === "true") !== (each === kind));
        change({ hide: hidden.join(","), zoom: "", callers: "" });
      }),
    );
    this.element = element("div", "sv-filters", ...this.fields.map(({ label }) => label));
    this.element.append(element("span", "", "Hide", element("span", "sv-group", ...this.hide)));
    this.element.append(button("Clear", "Remove every filter", () => change(NO_FILTERS)));
  }

  /**
   * @param {State} state
   * @param {(keyof State)[]} absent fields that this profile or this page has no use for
   */
  show(state, absent) {
    for (const { key, input, label } of this.fields) {
      // Not while it is being typed in.
      if (input.dataset.shown !== state[key]) input.value = input.dataset.shown = state[key];
      label.hidden = absent.includes(key);
    }
    const hidden = state.hide.split(",");
    HIDEABLE.forEach((kind, i) => (this.hide[i].ariaPressed = String(hidden.includes(kind))));
    this.element.hidden = !(this.isOpen || state.match || state.focus || state.ignore || state.hide);
  }

  focus() {
    this.fields.find(({ label }) => !label.hidden)?.input.focus();
  }
}
