// Compares a program's outputs with those of the native build.

// What is wrong, or null. `expected` holds the native outputs, one after another.
export function difference({ memory, outputs }, expected) {
  const total = outputs.reduce((sum, { size }) => sum + size, 0);
  if (total !== expected.length) {
    return (
      `it has ${total} bytes of output, and the native build has ${expected.length}. ` +
      "Use types of a fixed width: long, size_t and pointers have 32 bits in WebAssembly"
    );
  }
  let offset = 0;
  for (const [number, { address, size, Type, tolerance = 0 }] of outputs.entries()) {
    const ours = new Type(memory.buffer.slice(address, address + size));
    const native = new Type(expected.slice(offset, (offset += size)).buffer);
    const at = firstMismatch(ours, native, tolerance);
    if (at >= 0) {
      const what = `${Type === Uint8Array ? "byte" : "element"} ${at} of output ${number + 1}`;
      return `${what} is ${ours[at]}, and ${native[at]} in the native build`;
    }
  }
  return null;
}

function firstMismatch(ours, native, tolerance) {
  const finite = tolerance > 0 ? native.filter(Number.isFinite) : [];
  const typical = finite.reduce((mean, value) => mean + Math.abs(value) / finite.length, 0);
  for (let i = 0; i < native.length; i++) {
    const [a, b] = [ours[i], native[i]];
    if (a === b || Object.is(a, b)) continue;
    const near = Math.abs(a - b) <= tolerance * Math.max(Math.abs(b), typical);
    if (!near || !Number.isFinite(b)) return i;
  }
  return -1;
}
