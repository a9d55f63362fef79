// Timing with a clock that may be coarse, on a machine that may be busy. Times are in ms here.

const LARGEST_BATCH = 2 ** 30;
const FEWEST_BATCHES = 8;

// The clock's step: browsers round it to anything from 5 µs to 100 ms.
export function clockStep() {
  let step = Infinity;
  for (let tries = 0, last = performance.now(); tries < 5; ) {
    const now = performance.now();
    if (now > last) [step, last, tries] = [Math.min(step, now - last), now, tries + 1];
  }
  return step;
}

export function timed(action) {
  const start = performance.now();
  action();
  return performance.now() - start;
}

// Another process, or code that is not optimised yet, only ever adds time. A mean, unlike a
// median, is not confined to the clock's steps.
export function meanOfFasterHalf(times) {
  const half = [...times].sort((a, b) => a - b).slice(0, Math.ceil(times.length / 2));
  return half.reduce((sum, time) => sum + time) / half.length;
}

// `batch(count)` makes that many calls. Batches grow until each spans many steps of the clock, yet
// they stay shorter than a time slice where they can. With `exact`, they add up to `iterations`.
export function timeCalls(batch, settings, step) {
  const { warmup_iterations, warmup_time, iterations, min_time, exact } = settings;
  const batchTime = Math.min(Math.max(1, 100 * step), 500);
  let count = 1;
  const warmAt = performance.now() + warmup_time * 1000;
  for (let made = 0; made < warmup_iterations || performance.now() < warmAt; ) {
    made += count;
    if (timed(() => batch(count)) < batchTime && count < LARGEST_BATCH) count *= 2;
  }
  if (exact) {
    while (count < iterations && timed(() => batch(count)) < batchTime) count *= 2;
    const perCall = [];
    for (let left = iterations; left > 0; ) {
      const calls = left < 2 * count ? left : count;
      perCall.push(timed(() => batch(calls)) / calls);
      left -= calls;
    }
    return { time: meanOfFasterHalf(perCall), calls: iterations };
  }

  let times = [];
  let fastest = Infinity;
  // A lone batch may be long only because it was interrupted.
  const enough = () =>
    times.length >= (count > 1 ? FEWEST_BATCHES : 1) &&
    times.length * count >= iterations &&
    times.length * fastest >= min_time * 1000;
  while (!enough()) {
    const time = timed(() => batch(count));
    if (time < batchTime / 2 && count < LARGEST_BATCH) {
      [count, times, fastest] = [count * 2, [], Infinity];
    } else {
      times.push(time);
      fastest = Math.min(fastest, time);
    }
  }
  return { time: meanOfFasterHalf(times) / count, calls: times.length * count };
}
