// Takes one sample of one kernel. suites/kernels/native.c does the same natively.

import { difference } from "./answers.js";
import { Failure, loadProgram, pagesNeeded, readString, startRuntime, unseen } from "./modules.js";
import { clockStep, meanOfFasterHalf, timeCalls, timed } from "./timing.js";

const LOAD_BATCHES = 8;
const MOST_LOADS_AT_ONCE = 16; // Each holds a memory, and engines allow only so many.

// `files` has the bytes of `runtime`, `program` and, if known, the `expected` native outputs; or
// else the native build's `failure`.
// Gives {counts, iterations, clock_step}, with times in ns, or {status, message, output}.
export function measure(files, settings) {
  const printed = { text: "" };
  try {
    return sample(files, settings, printed);
  } catch (error) {
    return { ...describe(error), ...(printed.text && { output: printed.text }) };
  }
}

function describe(error) {
  if (error instanceof Failure) return { status: error.status, message: error.message };
  // A RangeError is how the engine's own stack overflows.
  const trap = error instanceof WebAssembly.RuntimeError || error instanceof RangeError;
  return trap
    ? { status: "crashed", message: `trap: ${error.message}` }
    : { status: "failed", message: String(error) };
}

function sample(files, settings, printed) {
  const pages = pagesNeeded(files.program);
  const load = (runtime, bytes) => loadProgram(runtime, bytes, pages, printed);
  const program = load(startRuntime(files.runtime), files.program);
  program.exports.optbench_prepare();
  const check = checker(program, files.expected);
  const callWithCopies = caller(program);
  check();
  if (files.failure) {
    const why = files.failure.message;
    throw new Failure("failed", `it cannot be checked, as the native build failed: ${why}`);
  }

  const step = clockStep();
  const inner = timeCalls(program.exports.optbench_loop, settings, step);
  // The module is warm by now, and JavaScript's loop is small.
  const shorter = { ...settings, warmup_time: Math.min(settings.warmup_time, 0.02) };
  const outer = timeCalls(callWithCopies, shorter, step);
  // Again, since the engine may have replaced the code meanwhile.
  check();

  const times = { inner_call_time: inner.time, call_time: outer.time };
  const counts = {};
  for (const [name, time] of Object.entries({ ...times, ...timeLoads(files, load, step) })) {
    if (time > 0) counts[name] = time * 1e6; // Zero is only too short for the clock.
  }
  for (const [name, amount] of Object.entries(program.work)) {
    if (amount > 0 && inner.time > 0) counts[name] = (amount / inner.time) * 1e3;
  }
  return { counts, iterations: inner.calls, clock_step: step * 1e6 };
}

const viewOf = (memory, { address, size }) => new Uint8Array(memory.buffer, address, size);

// Gives a function that runs the kernel once on the prepared data, and throws if it is wrong.
function checker(program, expected) {
  const { memory, exports } = program;
  const buffers = [...program.inputs, ...program.outputs];
  const prepared = buffers.map((buffer) => viewOf(memory, buffer).slice());
  return () => {
    buffers.forEach((buffer, i) => viewOf(memory, buffer).set(prepared[i]));
    exports.optbench_run();
    const complaint = exports.optbench_check();
    const problem = complaint
      ? readString(memory, complaint)
      : expected && difference(program, expected);
    if (problem) throw new Failure("wrong_output", problem);
  };
}

function caller({ memory, exports, inputs, outputs }) {
  const run = exports.optbench_run;
  const [given, taken] = [inputs, outputs].map((list) =>
    list.map((buffer) => viewOf(memory, buffer).slice()),
  );
  let whole, into, from;
  const look = () => {
    whole = new Uint8Array(memory.buffer);
    [into, from] = [inputs, outputs].map((list) => list.map((buffer) => viewOf(memory, buffer)));
  };
  return (count) => {
    look();
    while (count-- > 0) {
      for (let i = 0; i < into.length; i++) into[i].set(given[i]);
      run();
      if (whole.length === 0) look(); // Growing the memory empties every view of it.
      for (let i = 0; i < from.length; i++) taken[i].set(from[i]);
    }
  };
}

function timeLoads(files, load, step) {
  let [count, starts, loads] = [1, [], []];
  while (starts.length < LOAD_BATCHES) {
    const [runtimes, programs] = [files.runtime, files.program].map((bytes) =>
      Array.from({ length: count }, () => unseen(bytes)),
    );
    let started;
    starts.push(timed(() => (started = runtimes.map(startRuntime))));
    loads.push(timed(() => started.forEach((runtime, i) => load(runtime, programs[i]))));
    if (Math.min(...starts, ...loads) < 40 * step && count < MOST_LOADS_AT_ONCE) {
      [count, starts, loads] = [count * 2, [], []];
    }
  }
  return {
    runtime_startup_time: meanOfFasterHalf(starts) / count,
    program_load_time: meanOfFasterHalf(loads) / count,
  };
}
