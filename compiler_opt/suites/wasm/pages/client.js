// What every page needs: the folder's files, and a worker to measure in.

// Chromium lets a worker that was told to stop run on for two seconds.
const WORKER_GRACE_MS = 2100;

async function get(path) {
  const response = await fetch(path.split("/").map(encodeURIComponent).join("/"));
  if (!response.ok) throw new Error(`Cannot load ${path}: ${response.statusText}`);
  return response;
}

export const fetchBuild = async () => (await get("kernels.json")).json();
export const fetchBytes = async (path) => new Uint8Array(await (await get(path)).arrayBuffer());

// `kernel` is an entry of kernels.json.
export async function fetchFiles({ name, failure }) {
  const [runtime, program, expected] = await Promise.all([
    fetchBytes("runtime.wasm"),
    fetchBytes(`programs/${name}.wasm`),
    failure ? null : fetchBytes(`expected/${name}.bin`),
  ]);
  return { runtime, program, expected, failure };
}

// A fresh worker shares no compiled JavaScript with the last kernel, and can be stopped.
export function measureInWorker(files, settings) {
  const worker = new Worker("worker.js", { type: "module" });
  return new Promise((resolve) => {
    const finish = (outcome, delay = 0) => {
      clearTimeout(timer);
      worker.terminate();
      setTimeout(resolve, delay, outcome);
    };
    const hung = { status: "timeout", message: `no result within ${settings.timeout} s` };
    const timer = setTimeout(finish, Math.min(settings.timeout * 1000, 2e9), hung, WORKER_GRACE_MS);
    worker.onmessage = ({ data }) => finish(data);
    worker.onerror = ({ message = "the worker did not start" }) =>
      finish({ status: "failed", message });
    worker.postMessage({ files, settings });
  });
}
