// The threads of a timed profile, each with its samples in order.

import { groupBy } from "./forest.js";

/** @import { Measure, Model, Series } from "./model.js" */
/** @import { Sieve } from "./selection.js" */

/**
 * @typedef {object} Thread
 * @property {number} pid
 * @property {number} tid
 * @property {string} name
 * @property {string} process
 * @property {number} ran the weight of its samples that are not waits
 * @property {number} waited nanoseconds
 * @property {number} waits how often: a thread that is parked for good has few
 * @property {Map<Series, Int32Array>} samples
 */

export class Threads {
  /**
   * Whichever event is shown, tracks tell of running and of waiting if any event does.
   * @param {Model} model
   * @param {Sieve} sieve
   * @param {Measure} measure
   */
  constructor(model, sieve, { series: shown }) {
    const timed = [shown, ...model.side.series].filter(({ isTimed }) => isTimed);
    this.running = timed.find((series) => series.waitCount < series.length);
    this.waiting = timed.find((series) => series.waitCount);
    /** @type {Map<number, Thread>} */
    this.byTid = new Map();
    for (const series of new Set([shown, this.running, this.waiting]))
      if (series?.isTimed) this.#add(series, sieve.admitted(series));

    /** @type {Map<number, number>} */
    const ofProcess = new Map();
    for (const { pid, ran } of this.byTid.values())
      ofProcess.set(pid, (ofProcess.get(pid) ?? 0) + ran);
    /** The busiest process first, and in it the busiest thread. */
    this.list = [...this.byTid.values()].sort(
      (a, b) =>
        (ofProcess.get(b.pid) ?? 0) - (ofProcess.get(a.pid) ?? 0) ||
        a.pid - b.pid ||
        b.ran - a.ran ||
        b.waits - a.waits ||
        a.tid - b.tid,
    );
    this.processCount = ofProcess.size;
  }

  /**
   * The sample that tells what a thread was doing at a time.
   * @param {Thread} thread
   * @param {number} time
   * @param {number} reach how far from it a sample may be, if it is no wait
   */
  sampleAt({ samples }, time, reach) {
    for (const series of [this.running, this.waiting]) {
      const margin = series === this.running ? reach : 0;
      const index = series && samples.get(series)?.find((i) => series.time[i] >= time - (series.waited[i] ? 0 : margin));
      if (!series || index === undefined) continue;
      const length = series.waited[index] || margin + (series.isTime ? series.weight.values[index] / 1000 : 0);
      if (series.time[index] - length <= time) return { series, index };
    }
    return undefined;
  }

  /**
   * @param {Series} series
   * @param {Uint8Array} admitted
   */
  #add(series, admitted) {
    /** @type {Map<number, number>} */
    const numbers = new Map();
    const numberOf = series.origins.map(
      ({ tid }) => numbers.get(tid) ?? numbers.set(tid, numbers.size + 1).size,
    );
    const keys = series.origin.map((origin, i) => admitted[i] && numberOf[origin]);
    const { start, order } = groupBy(keys, numbers.size + 1);
    for (const [tid, number] of numbers) {
      const samples = order.subarray(start[number], start[number + 1]);
      if (!samples.length) continue;
      // A thread's last name is the one that it chose, or that of the program that it became.
      const { pid, labels } = series.origins[series.origin[samples[samples.length - 1]]];
      const process = labels.get("process") ?? "";
      const name = labels.get("thread") ?? process;
      const thread = this.byTid.get(tid) ?? { pid, tid, name, process, ran: 0, waited: 0, waits: 0, samples: new Map() };
      this.byTid.set(tid, thread);
      thread.samples.set(series, samples);
      for (const i of samples) {
        if (series === this.running && !series.waited[i]) thread.ran += series.weight.values[i];
        if (series !== this.waiting || !series.waited[i]) continue;
        thread.waited += series.waited[i] * 1000;
        thread.waits++;
      }
    }
  }
}
