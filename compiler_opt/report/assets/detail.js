// What opens under a case: all its values, its samples and its code.

const sides = () => (alone ? [0] : [view.base, view.exp]);
const sideNames = () => sides().map((variant) => data.variants[variant]);

function verdictCells(series, index) {
  const verdict = verdictOf(series, index);
  const change = verdict === "same" ? 0 : series.change[index];
  const text = Number.isNaN(change) && series.base[index] === 0 ? "from 0" : percent(change);
  return [
    html("td", { class: `number change ${verdict}` }, text),
    html("td", { class: "number interval muted" }, intervalOf(series, index)),
    html("td", {}, html("span", { class: `pill ${verdict}` }, verdict)),
  ];
}

function valuesTable(index, samples) {
  const cell = (text) => html("td", { class: "number" }, text);
  const bodies = data.counters.flatMap((counter, number) => {
    const series = seriesOf(view.base, view.exp, number);
    if (series.state[index] === ABSENT) return [];
    const whose = counter.per_executable && html("small", { class: "muted" }, " executable");
    const row = html(
      "tr",
      {},
      html("th", { scope: "row" }, counter.name, whose),
      cell(samples[number].map((own) => own.length).join(" + ")),
      cell(inFull(series.base[index], counter.unit)),
      !alone && [
        cell(inFull(series.exp[index], counter.unit)),
        ...verdictCells(series, index),
        html("td", { class: "muted" }, reasonOf(series, index)),
      ],
    );
    return html("tbody", {}, row);
  });
  const titles = ["Samples", ...sideNames(), ...(alone ? [] : ["Change", "95% interval"])];
  const heading = html(
    "tr",
    {},
    html("th", {}, "Counter"),
    titles.map((text) => html("th", { class: "number" }, text)),
  );
  const table = html("table", { class: "values" }, html("thead", {}, heading), bodies);
  return html("div", { class: "scroll" }, table);
}

function samplesView(samples) {
  const vary = (own) => own.some(([, value]) => value !== own[0][1]);
  const plots = samples.flatMap((variants, number) =>
    variants.some(vary) ? samplePlot(data.counters[number], variants) : [],
  );
  if (!plots.length) return html("p", { class: "muted" }, "No samples vary.");
  const legend = sideNames().map((name, i) => html("span", { class: `variant-${i}` }, name));
  const heading = html("h3", { class: "legend" }, "Samples", legend);
  return html("div", {}, heading, html("div", { class: "samples" }, plots));
}

function externalCalls(index) {
  const calls = externalCallsOf(view.base, view.exp, index);
  return (
    calls &&
    `Calls that leave instrumented code went from ${inFull(calls[0], "")} to ` +
      `${inFull(calls[1], "")}. Work in libc and other prebuilt code is not in the exact counts.`
  );
}

function explanation(comparison, index) {
  const template = byId(`explain-${comparison}-${index}`) ?? byId(`explain-${comparison}`);
  return template?.content.cloneNode(true);
}

async function showDetail(cell, index) {
  const samples = (await samplesOf(index)).map((own) => sides().map((variant) => own[variant]));
  const calls = externalCalls(index);
  const comparison = view.base && view.exp ? "derived" : (view.base || view.exp) - 1;
  const code = [await flameGraph(comparison, index), explanation(comparison, index)];
  fill(cell, {}, [
    calls && html("p", { class: "callout" }, calls),
    html("div", { class: "beside" }, valuesTable(index, samples), samplesView(samples)),
    !data.counters[view.counter].per_executable && code,
  ]);
}
