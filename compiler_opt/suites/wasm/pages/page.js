// What the two pages share: their form, their statistics and their number formats.

import { fetchBuild } from "./client.js";

export const $ = (id) => document.getElementById(id);

// Children that are strings become text, never markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function say(text, className = "") {
  Object.assign($("status"), { textContent: text, className });
}

// Loads the catalogue, and calls run(settings) whenever the form is sent.
export async function start(run) {
  const complain = (error) => say(error.message, "bad");
  const build = await fetchBuild().catch((error) => (complain(error), Promise.reject(error)));
  const { variant, flags, settings } = build.context;
  $("build").append(`variant ${variant} `, element("code", {}, flags.join(" ")));
  const fields = document.querySelector("fieldset");
  document.querySelector("form").onsubmit = async (event) => {
    event.preventDefault();
    fields.disabled = true;
    await run({
      warmup_iterations: settings.warmup_iterations,
      warmup_time: $("warmup").valueAsNumber / 1000,
      iterations: $("iterations").valueAsNumber,
      repetitions: $("samples").valueAsNumber,
      timeout: $("timeout").valueAsNumber,
    }).catch(complain);
    fields.disabled = false;
  };
  fields.disabled = false;
  say("");
  return build;
}

// Of the samples that have the counter. What cannot be had is NaN.
export function statistics(samples, counter) {
  const values = samples.flatMap(({ counts }) => counts[counter] ?? []).sort((a, b) => a - b);
  const n = values.length;
  const mean = values.reduce((sum, value) => sum + value, 0) / n;
  const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  return {
    mean,
    median: (values[(n - 1) >> 1] + values[n >> 1]) / 2,
    min: values[0] ?? NaN,
    max: values[n - 1] ?? NaN,
    deviation: n > 1 ? Math.sqrt(squares / (n - 1)) : NaN,
  };
}

const inUnits = (units) => (value) => {
  if (Number.isNaN(value)) return "–";
  let step = 0;
  for (; value >= 999.5 && step < units.length - 1; step++) value /= 1000;
  return `${value.toFixed((value < 99.95) + (value < 9.995))} ${units[step]}`;
};

export const time = inUnits(["ns", "µs", "ms", "s"]);
export const rate = inUnits(["", "k", "M", "G", "T"]);
export const size = (bytes) => `${bytes.toLocaleString("en")} B`;

export const RATES = {
  items_per_second: "items/s",
  bytes_per_second: "bytes/s",
  flops_per_second: "FLOP/s",
};
