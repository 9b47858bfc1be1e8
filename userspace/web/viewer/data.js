// The data that format/viewer_data.c writes.
//
// `packed` is base64 of gzip of varints, each with its sign in the lowest bit. They form columns:
// - the number of nodes; each node's step back to its parent; each node's site;
// - then for each event of each side: the number of samples; if there are any, each node's steps up
//   to the node that owns the samples ending there; each sample's node; its origin; its value of
//   each measure; and for a timed event, whose samples are in order, the microseconds since the one
//   before, the nanoseconds that it waited (-1 for "its weight") and its CPU.

/** @import { Kind } from "./colours.js" */

/**
 * @typedef {object} MeasureData
 * @property {string} type unique in a profile
 * @property {string} name of the event or counter
 * @property {string} unit
 * @property {"count" | "weight" | "counter"} role
 * @property {string} [instructions] the types that give this event's instructions per cycle
 * @property {string} [cycles]
 * @property {string} [samples] in a diff: the type that counts the samples behind it, if it is sampled
 * @property {number} [timeScale] in a base: what scales it to the profile's length
 *
 * @typedef {object} ComparisonData
 * @property {{name: string, text: string}[]} ways in which the base can be scaled
 * @property {string} usual
 * @property {number} deviations how many standard deviations a change needs to be more than noise
 *
 * @typedef {object} SideData
 * @property {number} start Unix microseconds, or 0
 * @property {number} duration nanoseconds
 * @property {{name: string, timed: number, measures: MeasureData[]}[]} events
 * @property {number[][]} origins a pid, a tid, and then labels' keys and values (strings) in turn
 *
 * @typedef {object} ProfileData
 * @property {string} title
 * @property {string} shown the type of the measure to show first
 * @property {string} by what the table's rows are at first
 * @property {string[]} comments
 * @property {Kind[]} kinds
 * @property {string[]} strings
 * @property {number[]} functions fives: name, place and its short form (strings), kind, first line
 * @property {number[]} sites fours: function, file (a string), line, flags
 * @property {[string, Record<number, string>][]} sources a file, and some of its lines by number
 * @property {SideData[]} sides the profile, and its base if it has one
 * @property {ComparisonData} [comparison]
 * @property {string} packed
 * @property {string} [event] from a page that chooses it: any other event is only for the tracks
 * @property {{from: number, to: number}[]} [gaps] from the page: Unix milliseconds not recorded
 */

export class Columns {
  #at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  /** @param {string} packed */
  static async unpack(packed) {
    const text = atob(packed);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Columns(new Uint8Array(await new Response(stream).arrayBuffer()));
  }

  number() {
    return this.fill(new Float64Array(1))[0];
  }

  /**
   * @template {Int32Array | Float64Array} Column
   * @param {Column} column
   */
  fill(column) {
    const { bytes } = this;
    let at = this.#at;
    for (let i = 0; i < column.length; i++) {
      const first = bytes[at++];
      let value = (first & 127) >> 1;
      for (let byte = first, scale = 64; byte > 127; scale *= 128)
        value += ((byte = bytes[at++]) & 127) * scale;
      column[i] = first & 1 ? -value : value;
    }
    this.#at = at;
    return column;
  }
}
