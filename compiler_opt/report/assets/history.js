// A variant's earlier runs, each against its latest. page_history.py gives the numbers.

function historyPlot(variant, runs) {
  const [width, height, left, edge] = [330, 130, 58, 10];
  const column = (key) => runs.map((run) => orNaN(run[key]));
  const series = { change: column("change"), low: column("ci_low"), high: column("ci_high") };
  const scale = changeScale(series, [...runs.keys()]);
  const x = (at) => left + edge + ((width - left - 3 * edge) * at) / (runs.length - 1);
  const y = (change) => edge + (height - 20 - edge) * (1 - scale.at(change));
  const about = { role: "img", "aria-label": `Earlier runs of ${data.variants[variant]}` };
  const size = { viewBox: `0 0 ${width} ${height}`, width, style: "max-width:100%" };
  const plot = svg("svg", { ...size, ...about }, changeAxis(scale, y, left, width));
  const d = runs.map(({ change }, at) => `${at ? "L" : "M"}${x(at)} ${y(change)}`).join("");
  const marks = runs.flatMap(({ number, date, change, ci_low, ci_high }, at) => {
    const interval = intervalOf(series, at);
    const said = [`Run ${number}`, date, percent(change), interval].filter(Boolean).join(", ");
    const dot = { cx: x(at), cy: y(change), r: 3.5, fill: "var(--tone)" };
    const bar = interval && `M${x(at)} ${y(ci_low)}V${y(ci_high)}`;
    return [
      bar && svg("path", { d: bar, "stroke-width": 4, opacity: 0.4 }),
      svg("circle", dot, svg("title", {}, said)),
      svg("text", { x: x(at), y: height - 3, "text-anchor": "middle" }, `${number}`),
    ];
  });
  plot.append(svg("g", { class: "variant-1" }, svg("path", { d, opacity: 0.4 }), marks));
  const caption = html("figcaption", {}, `${data.variants[variant]}, by the number of its run`);
  return html("figure", { class: "card" }, caption, plot);
}

function drawHistory() {
  const plots = sides().flatMap((variant) => {
    const runs = data.histories[variant][view.counter];
    return runs.length > 1 ? historyPlot(variant, runs) : [];
  });
  byId("history").hidden = !plots.length;
  byId("history").querySelector("small").textContent =
    `geometric mean of ${data.counters[view.counter].name} in earlier runs, against the latest`;
  byId("history").querySelector("div").replaceChildren(...plots);
}
