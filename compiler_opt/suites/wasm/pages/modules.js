// Starts the runtime module, and joins a program module to it. Works in Node and in browsers.

const PAGE = 65536;
const EBADF = 8;
const ENOSYS = 52;
const OUTPUT_KEPT = 600;

export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// The same module with a section of random bytes, so that no code cache knows it.
export function unseen(bytes) {
  const section = [0, 10, 1, 95, ...Array.from({ length: 8 }, () => Math.random() * 256)];
  const copy = new Uint8Array(bytes.length + section.length);
  copy.set(bytes);
  copy.set(section, bytes.length);
  return copy;
}

// The pages of memory that a program imports. The JavaScript API does not tell.
export function pagesNeeded(bytes) {
  let at = 8;
  const number = () => {
    let value = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      more = bytes[at] > 127;
      value += (bytes[at++] & 127) * scale;
    }
    return value;
  };
  const skipSized = () => {
    const size = number();
    at += size;
  };
  while (at < bytes.length && bytes[at++] !== 2) skipSized();
  number();
  for (let imports = number(); imports > 0 && at < bytes.length; imports--) {
    skipSized();
    skipSized();
    const [kind] = [number(), number()];
    if (kind === 2) return number();
    if (kind !== 0) break;
  }
  throw new Failure("failed", "it is not a program module that optbench built");
}

export function startRuntime(bytes) {
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(bytes));
  exports._initialize();
  return exports;
}

// A runtime takes one program. `printed.text` gets the end of what that prints.
export function loadProgram(runtime, bytes, pages, printed) {
  const { memory } = runtime;
  const module = new WebAssembly.Module(bytes);
  const program = { memory, inputs: [], outputs: [], work: {} };
  const host = { ...declarations(program), ...wasi(memory, printed) };
  const imports = { env: {}, wasi_snapshot_preview1: {} };
  for (const { module: from, name } of WebAssembly.Module.imports(module)) {
    const found = runtime[name.replace(/^__wrap_(__libc_)?/, "")] ?? host[name];
    if (from === "env") imports.env[name] = found;
    else imports.wasi_snapshot_preview1[name] = found ?? (() => ENOSYS);
  }
  memory.grow(Math.max(0, pages - memory.buffer.byteLength / PAGE));
  program.exports = new WebAssembly.Instance(module, imports).exports;
  program.exports._initialize();
  return program;
}

export function readString(memory, address) {
  const bytes = new Uint8Array(memory.buffer, address >>> 0);
  return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
}

// The functions of optbench_kernel.h.
function declarations({ inputs, outputs, work }) {
  const declare = (list, Type) => (address, count, tolerance) => {
    const size = (count >>> 0) * Type.BYTES_PER_ELEMENT;
    list.push({ address: address >>> 0, size, Type, tolerance });
  };
  return {
    optbench_input: declare(inputs, Uint8Array),
    optbench_output: declare(outputs, Uint8Array),
    optbench_output_floats: declare(outputs, Float32Array),
    optbench_output_doubles: declare(outputs, Float64Array),
    optbench_elements: (count) => (work.items_per_second = count),
    optbench_bytes: (count) => (work.bytes_per_second = count),
    optbench_flops: (count) => (work.flops_per_second = count),
  };
}

// Enough of WASI to print, read the clock and exit. There are no files and no environment.
function wasi(memory, printed) {
  const view = () => new DataView(memory.buffer);
  return {
    fd_write(_, parts, count, written) {
      let total = 0;
      for (let at = parts >>> 0; count-- > 0; at += 8) {
        const [address, size] = [view().getUint32(at, true), view().getUint32(at + 4, true)];
        const text = new TextDecoder().decode(new Uint8Array(memory.buffer, address, size));
        printed.text = (printed.text + text).slice(-OUTPUT_KEPT);
        total += size;
      }
      view().setUint32(written >>> 0, total, true);
      return 0;
    },
    clock_time_get(_, __, time) {
      view().setBigUint64(time >>> 0, BigInt(Math.round(performance.now() * 1e6)), true);
      return 0;
    },
    environ_sizes_get(count, size) {
      for (const address of [count, size]) view().setUint32(address >>> 0, 0, true);
      return 0;
    },
    fd_prestat_get: () => EBADF,
    proc_exit(status) {
      throw new Failure("failed", `exit status ${status}`);
    },
  };
}
