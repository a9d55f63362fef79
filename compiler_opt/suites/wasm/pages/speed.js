// Fixed work, whose time shows how fast the device was. `compare` widens the intervals between two
// saved results by its change, as statistics/drift.py describes.

import { clockStep, timeCalls } from "./timing.js";

const SETTINGS = { warmup_iterations: 1, warmup_time: 0.005, iterations: 1, min_time: 0.01 };
const cells = new Int32Array(1 << 22).fill(1); // More than most caches hold.

const WORK = {
  script(count) {
    let [a, b, c, d] = cells;
    for (let i = 0; i < 10000 * count; i++) {
      a = (a + i) ^ b;
      b = (b + i) ^ 3;
      c = (c + i) ^ d;
      d = (d + i) ^ 5;
    }
    cells[0] = a ^ c;
  },
  script_memory(count) {
    let at = cells[1];
    for (let i = 0; i < 1000 * count; i++) at = (Math.imul(at, 1664525) + cells[at >>> 10]) | 0;
    cells[1] = at;
  },
};

// Gives each piece's nanoseconds.
export function probeSpeed() {
  const step = clockStep();
  return Object.values(WORK).map((work) => 1e6 * timeCalls(work, SETTINGS, step).time);
}

// Gives each piece's geometric mean, and the standard error of its logarithm.
export function speedOf(probes) {
  const mean = (values) => values.reduce((sum, each) => sum + each, 0) / values.length;
  const entries = Object.keys(WORK).map((name, piece) => {
    const logs = probes.map((probe) => Math.log(probe[piece]));
    const middle = mean(logs);
    const spread = mean(logs.map((each) => (each - middle) ** 2));
    return [name, [Math.exp(middle), Math.sqrt(spread / Math.max(logs.length - 1, 1))]];
  });
  return Object.fromEntries(entries);
}
