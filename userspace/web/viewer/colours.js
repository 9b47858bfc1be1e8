// A hue for each kind of frame, and red and blue for a change.

/** @type {Record<string, {label: string, hue: number, saturation: number}>} */
export const KINDS = {
  native: { label: "Native", hue: 22, saturation: 88 },
  kernel: { label: "Kernel", hue: 268, saturation: 62 },
  jit: { label: "JIT", hue: 172, saturation: 50 },
  python: { label: "Python", hue: 208, saturation: 75 },
  java: { label: "Java", hue: 118, saturation: 45 },
  javascript: { label: "JavaScript", hue: 52, saturation: 80 },
  marker: { label: "Marker", hue: 340, saturation: 35 },
  process: { label: "Process", hue: 220, saturation: 10 },
};

/**
 * @param {string} kind
 * @param {boolean} dark
 * @param {number} jitter from -0.5 to 0.5, to tell neighbours apart
 */
export function kindColour(kind, dark, jitter = 0, inlined = false) {
  const { hue, saturation } = KINDS[kind];
  const lightness = dark ? (inlined ? 27 : 35) : inlined ? 85 : 74;
  return `hsl(${hue + 18 * jitter} ${saturation * (dark ? 0.72 : 1)}% ${lightness + 7 * jitter}%)`;
}

/**
 * @param {number} now
 * @param {number} was
 * @param {boolean} dark
 */
export function changeColour(now, was, dark) {
  const size = Math.sqrt(Math.abs(now - was) / (Math.max(now, was) || 1));
  const lightness = dark ? 24 + 16 * size : 90 - 22 * size;
  return `hsl(${now > was ? 4 : 212} ${(dark ? 62 : 85) * Math.sqrt(size)}% ${lightness}%)`;
}
