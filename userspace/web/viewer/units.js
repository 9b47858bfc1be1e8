// Numbers for people.

const TIME_UNITS = ["nanoseconds", "microseconds", "milliseconds", "seconds"];

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} names
 */
function scaled(value, step, names) {
  let at = 0;
  for (; Math.abs(value) >= step && at + 1 < names.length; at++) value /= step;
  const size = Math.abs(value);
  const whole = size >= 100 || (at === 0 && Number.isInteger(value));
  return `${value.toFixed(whole ? 0 : size >= 10 ? 1 : 2)} ${names[at]}`.trim();
}

/**
 * @param {number} value
 * @param {string} unit a pprof unit
 */
export function formatValue(value, unit) {
  const time = TIME_UNITS.indexOf(unit);
  if (!value) return "0";
  if (time >= 0) return scaled(value, 1000, ["ns", "µs", "ms", "s"].slice(time));
  if (unit === "bytes") return scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
  if (unit === "millionths") value /= 1e6;
  if (Math.abs(value) >= 1e6) return scaled(value, 1000, ["", "k", "M", "G", "T"]);
  return value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 1 ? 6 : 2 });
}

/**
 * @param {number} change
 * @param {string} unit
 */
export function formatChange(change, unit) {
  return (change > 0 ? "+" : change < 0 ? "−" : "") + formatValue(Math.abs(change), unit);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return `${percent.toFixed(percent && percent < 1 ? 2 : 1)}%`;
}

/** @param {{now: number, was: number}} amount */
export function formatGrowth({ now, was }) {
  if (!was) return now ? "new" : "0%";
  const percent = (100 * (now - was)) / was;
  return `${formatChange(Number(percent.toFixed(Math.abs(percent) < 10 ? 1 : 0)), "")}%`;
}
