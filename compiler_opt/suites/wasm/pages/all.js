// all.html: times every program, and saves a result that `optbench compare` reads.

import { fetchFiles, measureInWorker } from "./client.js";
import { $, RATES, element, rate, say, size, start, statistics, time } from "./page.js";
import { probeSpeed, speedOf } from "./speed.js";

const MIN_TIME = 0.05;
// In this order, since each browser also claims to be the later ones.
const BROWSERS = { firefox: /Firefox\//, chromium: /Chrome\//, safari: /Safari\// };
const executable =
  Object.keys(BROWSERS).find((name) => BROWSERS[name].test(navigator.userAgent)) ?? "browser";

const build = await start(run);
show(blank());

function blank() {
  return build.kernels.map((kernel) => ({ kernel, samples: [], failure: null }));
}

// The kernels take turns, so that a device that heats up slows them alike.
async function run(asked) {
  const [settings, cases, probes] = [{ ...asked, min_time: MIN_TIME }, blank(), []];
  $("save").disabled = true;
  for (let round = 1; round <= settings.repetitions; round++) {
    for (const each of cases.filter(({ failure }) => !failure)) {
      show(cases);
      say(`Running ${each.kernel.name}: sample ${round} of ${settings.repetitions}`);
      probes.push(probeSpeed());
      const outcome = await fetchFiles(each.kernel).then(
        (files) => measureInWorker(files, settings),
        (error) => ({ status: "failed", message: error.message }),
      );
      if (outcome.status) each.failure = outcome;
      else each.samples.push(outcome);
    }
  }
  show(cases);
  const failed = cases.filter(({ failure }) => failure).length;
  say(`Done: ${cases.length - failed} passed, ${failed} failed.`, failed ? "bad" : "good");
  const text = JSON.stringify(result(cases, settings, speedOf(probes)), null, 1);
  $("save").onclick = () => {
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    element("a", { href, download: `${build.context.variant}-${executable}.json` }).click();
  };
  $("save").disabled = false;
}

function show(cases) {
  $("rows").replaceChildren(
    ...cases.map(({ kernel: { name, sizes }, samples, failure }) => {
      const of = (counter) => statistics(samples, counter);
      const timings = [
        of("inner_call_time").median,
        of("inner_call_time").deviation,
        ...["call_time", "program_load_time", "runtime_startup_time"].map((c) => of(c).median),
      ];
      const figures = [...timings.map(time), ...Object.keys(RATES).map((c) => rate(of(c).median))];
      const why = failure && `${failure.status}: ${failure.message}`;
      const cells = failure
        ? [element("td", { colSpan: figures.length, className: "bad" }, why)]
        : figures.map((text) => element("td", {}, text));
      return element(
        "tr",
        { className: samples.length || failure ? "" : "waiting" },
        element("th", {}, name),
        ...cells,
        ...[sizes.program_size, sizes.program_size_gzip].map((n) => element("td", {}, size(n))),
      );
    }),
  );
}

function result(cases, settings, machine_speed) {
  const run = Math.random().toString(16).slice(2, 14);
  const executables = { [executable]: { harness: "kernel", version: navigator.userAgent } };
  return {
    context: {
      date: new Date().toISOString(),
      num_cpus: navigator.hardwareConcurrency,
      optbench: { ...build.context, run, complete: true, settings, machine_speed, executables },
    },
    benchmarks: cases.flatMap(({ kernel: { name, sizes }, samples }) =>
      samples.map(({ counts, iterations }, pair) => {
        return { name, executable, run, pair, iterations, ...counts, ...sizes };
      }),
    ),
    failures: cases.flatMap(({ kernel: { name }, failure }) =>
      failure ? [{ name, executable, ...failure }] : [],
    ),
  };
}
