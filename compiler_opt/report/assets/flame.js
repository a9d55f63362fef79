// Draws the differential flame graphs that page_flames.py wrote, with callers above callees.

const FLAME_ROW = 22;

// A frame is as wide as both variants' costs together, so that code which has gone still shows.
function flameFrames([name, library, base, exp, own, below], parent, start) {
  const place = { parent, start, depth: parent ? parent.depth + 1 : 0, width: base + exp };
  const frame = { name, library, base, exp, own, ...place, children: [] };
  for (const packed of below) {
    frame.children.push(flameFrames(packed, frame, start));
    start += frame.children.at(-1).width;
  }
  return frame;
}

const framesFrom = (frame) => [frame, ...frame.children.flatMap(framesFrom)];
const isWithin = (frame, outer) =>
  Boolean(frame) && (frame === outer || isWithin(frame.parent, outer));

function describeFrame({ name, library, base, exp, own }, variants) {
  const change = base ? percent(exp / base - 1) : "from 0";
  const itself = own ? `, ${own > 0 ? "+" : ""}${inFull(own, "")} in itself` : "";
  return (
    `${name}${library && ` [${library}]`}: ${inFull(base, "")} in ${variants[0]}, ` +
    `${inFull(exp, "")} in ${variants[1]} (${change}${itself})`
  );
}

function neighbour(frame, key, shown) {
  const row = shown.filter((other) => other.depth === frame.depth);
  return {
    ArrowUp: frame.parent,
    ArrowDown: frame.children.find((child) => shown.includes(child)),
    ArrowLeft: row[row.indexOf(frame) - 1],
    ArrowRight: row[row.indexOf(frame) + 1],
  }[key];
}

function drawFlame({ counter, variants, root: packed }) {
  const root = flameFrames(packed, null, 0);
  const frames = framesFrom(root);
  const most = Math.max(...frames.map((frame) => Math.abs(frame.own)));
  const status = html("p", { class: "status", role: "status" }, describeFrame(root, variants));
  let shown = frames;

  function zoom(to) {
    shown = frames.filter((frame) => isWithin(frame, to) || isWithin(to, frame));
    for (const frame of frames) {
      const inside = isWithin(frame, to);
      frame.node.hidden = !shown.includes(frame);
      frame.node.style.left = `${inside ? (100 * (frame.start - to.start)) / to.width : 0}%`;
      frame.node.style.width = `${inside ? (100 * frame.width) / to.width : 100}%`;
    }
  }

  for (const frame of frames) {
    const text = describeFrame(frame, variants);
    // The colour of a small change should still be seen.
    const heat = frame.own && 8 + 47 * Math.sqrt(Math.abs(frame.own) / most);
    const attributes = {
      class: heat ? (frame.own > 0 ? "worse" : "better") : "same",
      style: `top: ${FLAME_ROW * frame.depth}px; --heat: ${heat}%`,
      tabindex: frame === root ? 0 : -1,
      "aria-label": text,
      onclick: () => zoom(frame),
      onmouseenter: () => (status.textContent = text),
      onfocus: () => {
        frames.forEach((other) => (other.node.tabIndex = other === frame ? 0 : -1));
        status.textContent = text;
      },
      onkeydown: (event) => {
        if (event.key.startsWith("Arrow")) event.preventDefault();
        if (event.key === "Escape") zoom(root);
        neighbour(frame, event.key, shown)?.node.focus();
      },
    };
    frame.node = html("button", attributes, frame.name);
  }
  zoom(root);
  const rows = Math.max(...frames.map((frame) => frame.depth)) + 1;
  const graph = { class: "frames", role: "group", style: `height: ${FLAME_ROW * rows}px` };
  const legend = [
    html("span", { class: "worse" }, `more in ${variants[1]}`),
    html("span", { class: "better" }, "fewer"),
  ];
  const caption =
    "Callers are above what they call. Width is the cost in both variants together, and colour " +
    "the change in the function itself. Click, or use the arrow keys and Enter, to zoom in; " +
    "Escape zooms out. Below a function with several callers, costs are shared out in " +
    "proportion to what each caller spent in it.";
  return html(
    "div",
    {},
    html("h3", { class: "legend" }, `Flame graph of ${counter}`, legend),
    html(
      "figure",
      { class: "flame card" },
      html("div", { ...graph, "aria-label": "Flame graph" }, frames.map((frame) => frame.node)),
      status,
      html("figcaption", {}, caption),
    ),
  );
}

async function flameGraph(comparison, index) {
  const packed = byId(`flame-${comparison}-${index}`);
  return packed && drawFlame(await inflated(packed.textContent).json());
}
