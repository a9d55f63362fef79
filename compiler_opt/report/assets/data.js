// Unpacks what page_data.py wrote, and writes numbers as text.py does.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const alone = data.variants.length === 1;
const VERDICTS = ["better", "worse", "same", "inconclusive"];
const REPEAT = 4;
const ABSENT = 255;
const NANOSECONDS = new Map([["ns", 1], ["us", 1e3], ["ms", 1e6], ["s", 1e9]]);

function unpack(text, Type) {
  const chars = atob(text);
  const bytes = new Uint8Array(chars.length);
  for (let i = 0; i < chars.length; i++) bytes[i] = chars.charCodeAt(i);
  return new Type(bytes.buffer);
}

function inflated(text) {
  const stream = new Blob([unpack(text, Uint8Array)]).stream();
  return new Response(stream.pipeThrough(new DecompressionStream("deflate")));
}

const executableNumbers = unpack(data.executable, Uint32Array);
const executableOf = (index) => data.executables[executableNumbers[index]];

// A variant's comparison with the first. A lone one is compared with itself.
const storedOf = (variant) => data.comparisons[Math.max(0, variant - 1)];

// One counter of it, as arrays with an entry a case.
function storedSeries(variant, counter) {
  const packed = storedOf(variant).series[counter];
  const spread = (text, Type, absent = NaN) => {
    const [values, all] = [unpack(text, Type), new Type(data.names.length).fill(absent)];
    unpack(packed.cases, Uint32Array).forEach((index, at) => (all[index] = values[at]));
    return all;
  };
  return (packed.unpacked ??= {
    base: spread(packed.base, Float64Array),
    exp: spread(packed.exp, Float64Array),
    change: spread(packed.change, Float32Array),
    low: spread(packed.ci_low, Float32Array),
    high: spread(packed.ci_high, Float32Array),
    margin: spread(packed.margin, Float32Array),
    state: spread(packed.state, Uint8Array, ABSENT),
    reason: spread(packed.reason, Uint16Array, 0),
    reasons: packed.reasons,
  });
}

const reasonOf = (series, index) => series.reasons[series.reason[index]] ?? "";
const verdictOf = (series, index) => VERDICTS[series.state[index] % REPEAT];

// A change from 0 has no percentage, but it has a place: beyond all the others.
function rankOf(series, index) {
  const change = series.change[index];
  const rise = series.exp[index] - series.base[index];
  return Number.isNaN(change) ? rise && rise * Infinity : change;
}

// For each counter and variant, the case's samples as [pair, value].
async function samplesOf(index) {
  if (document.readyState !== "complete") {
    await new Promise((loaded) => addEventListener("load", loaded));
  }
  const chunk = byId(`samples-${Math.floor(index / data.casesAChunk)}`).textContent;
  const buffer = await inflated(chunk).arrayBuffer();
  const rows = buffer.byteLength / 20;
  const values = new Float64Array(buffer, 0, rows);
  const pairs = new Float32Array(buffer, 8 * rows, rows);
  const [series, cases] = [12, 16].map((start) => new Uint32Array(buffer, start * rows, rows));
  const variants = data.variants.length;
  const samples = data.counters.map(() => data.variants.map(() => []));
  for (let row = 0; row < rows; row++) {
    if (cases[row] !== index) continue;
    const own = samples[Math.floor(series[row] / variants)][series[row] % variants];
    own.push([Number.isNaN(pairs[row]) ? own.length : pairs[row], values[row]]);
  }
  return samples;
}

function percent(change) {
  const size = Math.abs(change);
  const sign = change > 0 ? "+" : "-";
  if (Number.isNaN(change)) return "n/a";
  if (size === 0) return "0%";
  if (size < 0.00005) return `${sign}<0.01%`;
  if (size < 1000) return `${sign}${(100 * size).toFixed(size < 1 ? 2 : 0)}%`;
  return size < 1e9 ? `${Math.round(change + 1).toLocaleString("en")}x` : ">1,000,000,000x";
}

function amount(value, unit) {
  if (Number.isNaN(value)) return "n/a";
  const time = NANOSECONDS.has(unit);
  const steps = time ? [" ns", " µs", " ms", " s"] : ["", "k", "M", "G", "T"];
  if (time) value *= NANOSECONDS.get(unit);
  let step = 0;
  while (step < steps.length - 1 && Math.abs(value) >= (time || step ? 999.95 : 9999.5)) {
    value /= 1000;
    step++;
  }
  const number = Number(value.toPrecision(4));
  if (unit === "bytes") return `${number} ${steps[step]}B`;
  return number + steps[step] + (time || !unit ? "" : ` ${unit}`);
}

function inFull(value, unit) {
  if (Number.isNaN(value)) return "n/a";
  const small = Math.abs(value) < 100;
  const digits = small ? { maximumSignificantDigits: 6 } : { maximumFractionDigits: 2 };
  return `${value.toLocaleString("en", digits)} ${unit}`.trim();
}

function intervalOf(series, index) {
  const [low, high] = [series.low[index], series.high[index]];
  if (1 + high > 100 * (1 + low)) return "too wide to tell";
  return low < high ? `${percent(low)} to ${percent(high)}` : "";
}

// Text only ever enters the page as text nodes and attribute values, never as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
