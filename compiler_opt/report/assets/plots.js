// The plots of changes, and of a case's samples.

const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const logRatio = (change) => Math.log1p(Math.max(change, -1));

// Ratios on a log scale, so that halving is as long as doubling. What lies beyond is at the edge.
function changeScale(series, indices) {
  const finite = (values) => indices.map((i) => logRatio(values[i])).filter(Number.isFinite);
  const ordered = (values) => Float64Array.from([0, ...finite(values)]).sort();
  const [changes, lows, highs] = [series.change, series.low, series.high].map(ordered);
  let low = Math.min(changes[0], lows[Math.floor(0.1 * lows.length)]);
  let high = Math.max(changes.at(-1), highs[Math.floor(0.9 * highs.length)]);
  // A few very wide intervals must not squeeze everything else.
  const reach = high - low;
  low = Math.min(low, Math.max(lows[0], low - reach));
  high = Math.max(high, Math.min(highs.at(-1), high + reach));
  // Nor must intervals that are all too wide to mean anything.
  low = Math.max(low, changes[0] - Math.LN2);
  high = Math.min(high, changes.at(-1) + Math.LN2);
  const room = (high - low) * 0.06 || 0.01;
  [low, high] = [low - room, high + room];
  const at = (change) => Math.min(1, Math.max(0, (logRatio(change) - low) / (high - low)));
  return { low, high, at };
}

function ticksOf({ low, high }) {
  const wide = high - low > Math.log(4);
  const [from, to] = wide ? [low / Math.LN2, high / Math.LN2] : [Math.expm1(low), Math.expm1(high)];
  const power = 10 ** Math.floor(Math.log10((to - from) / 5));
  const round = power * [1, 2, 5, 10].find((factor) => (to - from) / (power * factor) <= 5.01);
  const step = wide ? Math.ceil(round) : round;
  const ticks = [];
  for (let i = Math.ceil(from / step); i * step <= to; i++) {
    ticks.push(wide ? 2 ** (i * step) - 1 : i * step);
  }
  return ticks;
}

function forest(series, index, scale) {
  const rank = rankOf(series, index);
  const place = (change) => `${(100 * scale.at(Number.isNaN(change) ? rank : change)).toFixed(2)}%`;
  const style =
    `--zero:${place(0)};--at:${place(rank)};` +
    `--low:${place(series.low[index])};--high:${place(series.high[index])}`;
  const kind = `forest ${verdictOf(series, index)}`;
  return html("div", { class: kind, style }, !Number.isNaN(rank) && html("i", {}));
}

function tickLabel(tick) {
  const round = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });
  const compact = (number) => number.toLocaleString("en", { notation: "compact" });
  if (tick >= 9) return `${compact(tick + 1)}×`;
  if (tick <= -0.9) return `÷${compact(1 / (tick + 1))}`;
  return `${tick > 0 ? "+" : ""}${round(100 * tick || 0)}%`;
}

const changeAxis = (scale, y, left, right) =>
  ticksOf(scale).flatMap((tick) => [
    svg("path", { class: tick ? "grid" : "zero", d: `M${left} ${y(tick)}H${right}` }),
    svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, tickLabel(tick)),
  ]);

const LETTER = 6.7; // The width of a label's letter, in pixels.
const LONGEST_LABEL = 20;

// Names that share a long start usually differ at the end.
function shortened(name, letters) {
  const half = Math.floor((letters - 1) / 2);
  return name.length > letters ? `${name.slice(0, half)}…${name.slice(-half)}` : name;
}

// The labels, and the height that they need. Names lie flat if they fit, and else lean or stand.
// Where even that would run them together, the axis counts the cases.
function caseLabels(ranked, left, pitch, y) {
  const x = (place) => left + (place + 0.5) * pitch;
  const text = (at, anchor, words, more) =>
    svg("text", { class: "label", x: at, y, "text-anchor": anchor, ...more }, words);
  if (pitch < 15) {
    const middle = x((ranked.length - 1) / 2);
    const count = `all ${ranked.length.toLocaleString("en")}, in order of change`;
    return [[text(middle, "middle", count)], 20];
  }
  const names = ranked.map((index) => labelOf(index)[0]);
  const longest = most(names.map((name) => name.length));
  const flat = Math.floor(pitch / LETTER) - 2;
  if (flat >= Math.min(longest, LONGEST_LABEL)) {
    return [names.map((name, place) => text(x(place), "middle", shortened(name, flat))), 20];
  }
  const angle = pitch < 24 ? 90 : 45;
  const [across, down] = [Math.cos, Math.sin].map((part) => LETTER * part((angle * Math.PI) / 180));
  const labels = names.map((name, place) => {
    const letters = Math.min(LONGEST_LABEL, Math.floor(x(place) / across) - 1);
    const turn = { transform: `rotate(${-angle} ${x(place)} ${y})`, dy: 4 };
    return text(x(place), "end", shortened(name, letters), turn);
  });
  return [labels, 22 + down * Math.min(longest, LONGEST_LABEL)];
}

// Every case, from the greatest change to the least. `ranked` is in that order.
function overview(series, ranked, scale, width, onPoint, onPick) {
  const [height, left, top] = [140, 64, 8];
  const pitch = (width - left) / ranked.length;
  const y = (change) => Math.round(top + (height - 2 * top) * (1 - scale.at(change))) + 0.5;
  const about = { role: "img", "aria-label": "Changes with intervals" };
  const [labels, depth] = caseLabels(ranked, left, pitch, height + 10);
  const plot = svg("svg", { width, height: height + depth, ...about }, labels);
  plot.append(...changeAxis(scale, y, left, width));

  // Cases that fall on one pixel are drawn once, which keeps 40,000 of them quick.
  const marks = new Map(VERDICTS.map((name) => [name, { dots: new Set(), bars: new Map() }]));
  ranked.forEach((index, place) => {
    const { dots, bars } = marks.get(verdictOf(series, index));
    const x = Math.round(left + (place + 0.5) * pitch);
    dots.add(`M${x} ${y(rankOf(series, index))}h0`);
    if (series.low[index] < series.high[index]) {
      const [upper, lower] = bars.get(x) ?? [height, 0];
      bars.set(x, [Math.min(upper, y(series.high[index])), Math.max(lower, y(series.low[index]))]);
    }
  });
  const size = Math.min(9, Math.max(3, pitch * 0.7));
  for (const [verdict, { dots, bars }] of [...marks].reverse()) {
    const lines = [...bars].map(([x, [upper, lower]]) => `M${x} ${upper}V${lower}`).join("");
    const thickness = Math.min(4, Math.max(1, pitch / 2));
    plot.append(
      svg("path", { class: `bars ${verdict}`, d: lines, opacity: 0.4, "stroke-width": thickness }),
      svg("path", { class: `dots ${verdict}`, d: [...dots].join(""), "stroke-width": size }),
    );
  }

  const under = (event) => {
    const place = Math.floor((event.clientX - plot.getBoundingClientRect().left - left) / pitch);
    return ranked[Math.min(ranked.length - 1, Math.max(0, place))];
  };
  plot.onpointermove = (event) => onPoint(under(event));
  plot.onpointerleave = () => onPoint(undefined);
  plot.onclick = (event) => onPick(under(event));
  return plot;
}

// Samples in the order in which they were taken, so that drift and wild ones show.
function samplePlot(counter, variants) {
  const [width, height, left, edge] = [330, 150, 66, 9];
  const [pairs, values] = [0, 1].map((part) => variants.flat().map((sample) => sample[part]));
  const [first, last, low, high] = [least(pairs), most(pairs), least(values), most(values)];
  const pitch = (width - left - 2 * edge) / (last - first || 1);
  const x = (pair) => left + edge + pitch * (pair - first);
  const y = (value) => edge + ((height - 2 * edge) * (high - value)) / (high - low);
  const plot = svg("svg", { viewBox: `0 0 ${width} ${height}`, width, style: "max-width:100%" });
  for (const value of [low, (low + high) / 2, high]) {
    const label = { x: left - 6, y: y(value) + 4, "text-anchor": "end" };
    plot.append(
      svg("path", { class: "grid", d: `M${left} ${y(value)}H${width}` }),
      svg("text", label, amount(value, counter.unit)),
    );
  }
  variants.forEach((samples, variant) => {
    samples.sort((a, b) => a[0] - b[0]);
    const d = samples.map(([pair, value], i) => `${i ? "L" : "M"}${x(pair)} ${y(value)}`).join("");
    const dots = samples.map(([pair, value]) => {
      const title = svg("title", {}, `${sideNames()[variant]}: ${inFull(value, counter.unit)}`);
      return svg("circle", { cx: x(pair), cy: y(value), r: 3, fill: "var(--tone)" }, title);
    });
    plot.append(svg("g", { class: `variant-${variant}` }, svg("path", { d, opacity: 0.4 }), dots));
  });
  const caption = html("figcaption", {}, `${counter.name}, by repetition`);
  return html("figure", { class: "card" }, caption, plot);
}
