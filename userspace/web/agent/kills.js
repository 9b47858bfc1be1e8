// The processes that the OOM killer took, each with a button that opens what filled it.

import { shortNumber } from "./chart.js";
import { newButton, part } from "./parts.js";

/** @import { App } from "./app.js" */

/**
 * @typedef {object} Kill an entry in the answer of /api/v1/oom-kills
 * @property {number} time_ms
 * @property {string} event
 * @property {string} process
 * @property {number} pid
 * @property {number} bytes
 */

const MAX_BUTTONS = 8;
/** The range that a button chooses reaches this far back, to be seen on the timeline. */
const LEAD = 10_000;

/**
 * @param {App} app
 * @param {Kill[]} kills the latest first
 */
export function showKills(app, kills) {
  const buttons = kills.slice(0, MAX_BUTTONS).map(({ time_ms, event, process, pid, bytes }) => {
    const when = app.clock.text(time_ms).slice(0, 19);
    const caption = `OOM kill at ${when}: ${process}, ${event} ${shortNumber(bytes / 2 ** 20)} MiB`;
    const range = { from: time_ms - LEAD, to: time_ms + 1 };
    const match = ["oom_killed=true", `pid=${pid}`];
    return newButton(caption, "Show what filled this process", () =>
      app.change({ event, match, range, base: undefined, view: app.view, heat: 0 }),
    );
  });
  part("kills").replaceChildren(...buttons);
}
