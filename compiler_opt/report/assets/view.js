// What the page shows, its controls, and the links that lead back to it.

const bestOther = (base) =>
  [...data.standings.map(({ variant }) => variant), ...data.variants.keys(), 0].find(
    (variant) => variant !== base || alone,
  );
const view = {
  ...{ base: 0, exp: bestOther(0), counter: data.openingCounter },
  ...{ sort: alone ? "name" : "change", descending: !alone },
};

function choose(changes) {
  Object.assign(view, changes);
  if (view.exp === view.base) view.exp = bestOther(view.base);
  byId("baseline").selectedIndex = view.base;
  byId("variant").selectedIndex = view.exp;
  [...byId("variant").options].forEach((option, at) => (option.disabled = at === view.base));
  [...byId("counter").children].forEach((tab, at) => (tab.ariaPressed = at === view.counter));
  if (data.standings.length) {
    drawRanking();
    drawHeatMap();
  }
  if (!alone) drawSummary();
  drawHistory();
  drawCases();
  const noisy = storedOf(view.base).summary.some((entry) => entry?.ci_low < entry?.ci_high);
  byId("derived").hidden = !(view.base && data.standings.length && noisy);
}

// By name, so that a link outlasts the next run.
function linkTo(changes, index) {
  const { base, exp, counter } = { ...view, ...changes };
  const fields = {};
  if (index >= 0) [fields.case, fields.executable] = [data.names[index], executableOf(index)];
  if (!alone) [fields.baseline, fields.variant] = [data.variants[base], data.variants[exp]];
  return `#${new URLSearchParams({ ...fields, counter: data.counters[counter].name })}`;
}

function follow() {
  const link = new URLSearchParams(location.hash.slice(1));
  const place = (names, field, current) => {
    const found = names.indexOf(link.get(field));
    return found < 0 ? current : found;
  };
  const counters = data.counters.map(({ name }) => name);
  byId("filter").value = byId("only").value = "";
  choose({
    base: place(data.variants, "baseline", view.base),
    exp: place(data.variants, "variant", view.exp),
    counter: place(counters, "counter", view.counter),
  });
  const isLinked = (index) =>
    data.names[index] === link.get("case") &&
    [null, executableOf(index)].includes(link.get("executable"));
  const index = listed.find(isLinked);
  if (index !== undefined) pick(index);
}

function start() {
  const tab = ({ name }, counter) => html("button", { onclick: () => choose({ counter }) }, name);
  byId("counter").append(...data.counters.map(tab));
  for (const [id, key] of [["baseline", "base"], ["variant", "exp"]]) {
    byId(id).append(...data.variants.map((name) => html("option", {}, name)));
    byId(id).onchange = () => choose({ [key]: byId(id).selectedIndex });
  }
  byId("only").hidden = alone;
  byId("filter").oninput = byId("only").onchange = drawCases;
  byId("more").onclick = () => showMore(5 * PAGE);
  addEventListener("resize", drawOverview);
  addEventListener("hashchange", follow);
  // A link to the address that is already there changes nothing by itself.
  addEventListener("click", (event) => event.target.href === location.href && follow());
  follow();
}

if (data.names.length) start();
