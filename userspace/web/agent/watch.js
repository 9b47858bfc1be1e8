// Keeps an eye on the agent, whatever the page shows: whether it answers, and has started anew.

import { ANSWER_DEADLINE, requestJson, Unauthorized } from "./client.js";

/**
 * @typedef {{name: string, unit: string, period: number, gauge?: boolean}} SampledEvent
 *
 * @typedef {object} Status the answer of /api/v1/status
 * @property {string} host
 * @property {number} now_ms
 * @property {number} started_ms
 * @property {string} zone
 * @property {number} utc_offset
 * @property {SampledEvent[]} events
 * @property {string[]} problems
 * @property {{from_ms: number | null, events: SampledEvent[]}} store
 */

export class Watch {
  /** Whether the last question went unanswered. */
  isSilent = false;
  /** Whether the agent has started anew since the page was opened. */
  hasRestarted = false;

  /** @param {Status} status */
  constructor(status) {
    this.status = status;
  }

  async ask() {
    try {
      /** @type {Status} */
      const status = await requestJson("status", {}, AbortSignal.timeout(ANSWER_DEADLINE));
      this.hasRestarted ||= status.started_ms !== this.status.started_ms;
      this.status = status;
      this.isSilent = false;
    } catch (error) {
      if (error instanceof Unauthorized) throw error;
      // The status waits its turn behind long queries, and the time does not.
      const time = requestJson("time", {}, AbortSignal.timeout(ANSWER_DEADLINE / 2));
      this.isSilent = await time.then(() => false, () => true);
    }
  }

  /** @param {(time: number) => string} text */
  notices(text) {
    const { now_ms, started_ms, problems } = this.status;
    if (this.isSilent) return [`The agent has not answered since ${text(now_ms)}. Trying again.`];
    return this.hasRestarted ? [`The agent started anew at ${text(started_ms)}.`, ...problems] : problems;
  }
}
