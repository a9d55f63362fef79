// node node.js KERNEL SETTINGS: prints one sample of a kernel in this folder, as a line of JSON.

import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { measure } from "./measure.js";

const [script, name, settings] = process.argv.slice(1);
const read = (path) => new Uint8Array(readFileSync(join(dirname(script), path)));
const { kernels } = JSON.parse(new TextDecoder().decode(read("kernels.json")));
const { failure } = kernels.find((kernel) => kernel.name === name);
const files = {
  runtime: read("runtime.wasm"),
  program: read(`programs/${name}.wasm`),
  expected: failure ? null : read(`expected/${name}.bin`),
  failure,
};
console.log(JSON.stringify(measure(files, JSON.parse(settings))));
