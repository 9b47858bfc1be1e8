// Finds the time in a pasted line of a log. The agent does the reading, as it does for `query`.

import { requestJson } from "./client.js";
import { parseLength } from "./clock.js";

const ZONE = /(?: ?[AP]M\b)?(?:Z| ?[-+]\d\d(?::?\d\d)?\b| (?:UTC|[A-Z]{2,3}T)\b)?/.source;
const TIME_OF_DAY = /\d\d?:\d\d:\d\d(?:[.,]\d+)?/.source + ZONE;
const DATE = [
  /\d{4}[-/]\d\d[-/]\d\d[T ]/,
  /\d\d?[-/. ]\w{1,3}[-/. ]\d{2,4}[: ]/,
  /[A-Z][a-z]{2} +\d\d?,?(?: \d{4},?)? /,
  /[IWEF]\d{4} /,
].map((date) => date.source);
const STAMP = new RegExp(`(?:${DATE.join("|")})?${TIME_OF_DAY}|\\b1\\d{9}(?:\\d{3})*(?:\\.\\d+)?\\b`);

/**
 * The line's time, and the length of time that the rest of it speaks of, or NaN.
 * @param {string} line
 * @param {string} zone
 * @returns {Promise<{time: number, length: number}>}
 */
export async function readLogLine(line, zone) {
  /** @type {(text: string) => Promise<number>} */
  const read = async (text) => (await requestJson("time", { text, zone })).time_ms;
  try {
    return { time: await read(line.slice(0, 200)), length: NaN };
  } catch (error) {
    const [stamp] = STAMP.exec(line) ?? [];
    if (!stamp || stamp === line) throw error;
    const [length] = /\b\d+(\.\d+)? ?(ms|s)\b/.exec(line.replace(stamp, "")) ?? [""];
    return { time: await read(stamp), length: parseLength(length) };
  }
}
