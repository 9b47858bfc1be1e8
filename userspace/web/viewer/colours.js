// A hue for each kind of frame, and red and blue for a change.

/** @typedef {{name: string, label: string, hue: number, saturation: number}} Kind */

const LIGHTNESS = { plain: [74, 35], faint: [85, 27], strong: [60, 52] };

/**
 * @param {Kind} kind
 * @param {boolean} dark
 * @param {number} jitter from -0.5 to 0.5, to tell neighbours apart
 * @param {keyof typeof LIGHTNESS} shade
 */
export function kindColour({ hue, saturation }, dark, jitter = 0, shade = "plain") {
  const lightness = LIGHTNESS[shade][+dark];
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
