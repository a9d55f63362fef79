// What opens under a case: all its values, its samples and its code.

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
  const several = data.comparisons.length > 1;
  const cell = (text) => html("td", { class: "number" }, text);
  const bodies = data.counters.map((counter, number) => {
    const rows = data.comparisons.flatMap((_, comparison) => {
      if (!casesOf(comparison, number).includes(index)) return [];
      const series = seriesOf(comparison, number);
      const counts = [0, comparison + 1].map((variant) => samples[number][variant]?.length);
      const whose = counter.per_executable && html("small", { class: "muted" }, " executable");
      return html(
        "tr",
        {},
        html("th", { scope: "row" }, counter.name, whose),
        several && html("td", {}, data.variants[comparison + 1]),
        cell(alone ? `${counts[0]}` : counts.join(" + ")),
        cell(inFull(series.base[index], counter.unit)),
        !alone && [
          cell(inFull(series.exp[index], counter.unit)),
          ...verdictCells(series, index),
          html("td", { class: "muted" }, reasonOf(series, index)),
        ],
      );
    });
    return html("tbody", {}, rows);
  });
  const changes = alone ? [] : [several ? "Value" : data.variants[1], "Change", "95% interval"];
  const heading = html(
    "tr",
    {},
    html("th", {}, "Counter"),
    several && html("th", {}, "Variant"),
    ["Samples", data.variants[0], ...changes].map((text) => html("th", { class: "number" }, text)),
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
  const legend = data.variants.map((name, i) => html("span", { class: variantClass(i) }, name));
  const heading = html("h3", { class: "legend" }, "Samples", legend);
  return html("div", {}, heading, html("div", { class: "samples" }, plots));
}

function externalCalls(comparison, index) {
  const calls = data.comparisons[comparison].external[index];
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

async function showDetail(cell, comparison, index) {
  const samples = await samplesOf(index);
  const calls = externalCalls(comparison, index);
  fill(cell, {}, [
    calls && html("p", { class: "callout" }, calls),
    html("div", { class: "beside" }, valuesTable(index, samples), samplesView(samples)),
    !data.counters[view.counter].per_executable && explanation(comparison, index),
  ]);
}
