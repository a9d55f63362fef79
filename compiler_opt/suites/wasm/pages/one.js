// index.html: times one program, from this build or from a file.

import { fetchBytes, fetchFiles, measureInWorker } from "./client.js";
import { $, RATES, element, rate, say, size, start, statistics, time } from "./page.js";

const TIMES = {
  inner_call_time: "a loop inside the module",
  call_time: "from JavaScript, copying in and out",
  program_load_time: "compile and instantiate",
  runtime_startup_time: "the same, for the shared runtime",
};
const FEWEST_STEPS = 100;

const choices = []; // As in the list: {kernel} of this build, {program} from a file, or both.
const build = await start(run);
for (const kernel of build.kernels) offer(kernel.name, { kernel });

$("file").onchange = () => take($("file").files[0]).then(() => ($("file").value = ""));
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") take(event.dataTransfer.files[0]);
  });
}

function offer(label, choice) {
  choices.push(choice);
  $("program").append(element("option", {}, label));
}

// A file with a kernel's name, from another variant say, is held to that kernel's answer.
async function take(file) {
  if (!file) return;
  const program = new Uint8Array(await file.arrayBuffer());
  if (!WebAssembly.validate(program)) {
    return say(`${file.name} is not a WebAssembly module that this browser can run.`, "bad");
  }
  offer(file.name, { program, kernel: build.kernels.find((k) => `${k.name}.wasm` === file.name) });
  $("program").selectedIndex = choices.length - 1;
  say(`${file.name} is ready to run.`);
}

async function run(settings) {
  $("results").hidden = true;
  const [{ kernel, program }, label] = [choices[$("program").selectedIndex], $("program").value];
  const files = kernel ? await fetchFiles(kernel) : { runtime: await fetchBytes("runtime.wasm") };
  files.program = program ?? files.program;
  const samples = [];
  while (samples.length < settings.repetitions) {
    say(`Running ${label}: sample ${samples.length + 1} of ${settings.repetitions}`);
    const outcome = await measureInWorker(files, { ...settings, exact: true });
    if (outcome.status) {
      return say(`${label}: ${outcome.status}: ${outcome.message}\n${outcome.output ?? ""}`, "bad");
    }
    samples.push(outcome);
  }
  show(samples, files);
  const done = `${label}: ${samples.length} × ${settings.iterations.toLocaleString("en")} iterations.`;
  if (kernel) say(`${done} The output matches the native build's.`, "good");
  else say(`${done} This build has no native answer to check the output against.`, "warn");
}

function show(samples, files) {
  const rows = Object.entries(TIMES).map(([counter, meaning]) =>
    element(
      "tr",
      { id: counter },
      element("th", {}, counter, element("small", {}, meaning)),
      ...Object.values(statistics(samples, counter)).map((value) => element("td", {}, time(value))),
    ),
  );
  $("times").replaceChildren(...rows);

  const rates = Object.entries(RATES).filter(([counter]) => counter in samples[0].counts);
  const facts = [
    ...rates.map(([counter, label]) => [label, rate(statistics(samples, counter).median)]),
    ["program size", size(files.program.length)],
    ["runtime size", size(files.runtime.length)],
  ];
  $("facts").replaceChildren(
    ...facts.map(([term, value]) =>
      element("div", {}, element("dt", {}, term), element("dd", {}, value)),
    ),
  );

  const step = samples[0].clock_step;
  const coarse = samples.some(
    ({ counts, iterations }) => !(counts.inner_call_time * iterations > FEWEST_STEPS * step),
  );
  const advice = coarse ? " That is too coarse for so few iterations: ask for more." : "";
  $("clock").textContent = `This browser's clock steps by ${time(step)}.${advice}`;
  $("clock").className = coarse ? "warn" : "note";
  $("results").hidden = false;
}
