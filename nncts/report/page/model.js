// Each model file's summary, and a plot of every case's error against its bound along the model.
const PLOT = { width: 1000, height: 240, left: 64, right: 12, top: 10, bottom: 34 };
const LEAST_POWER = -4;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function errorPlot(points, onChoice) {
  const { width, height, left, right, top, bottom } = PLOT;
  const power = (point) => Math.log10(point.error ?? Infinity);
  const finite = points.map(power).filter((value) => value < 20);
  const most = Math.ceil(finite.reduce((a, b) => Math.max(a, b), 0.5));
  const last = points.reduce((most, point) => Math.max(most, point.node), 1);
  const x = (node) => left + 8 + (node / last) * (width - left - right - 16);
  const y = (value) => {
    const share = (most - Math.min(Math.max(value, LEAST_POWER), most)) / (most - LEAST_POWER);
    return top + share * (height - top - bottom);
  };
  const label = "Each case's worst error, as a multiple of its bound, along the model";
  const plot = shape("svg", { viewBox: `0 0 ${width} ${height}`, class: "plot", role: "img", "aria-label": label });
  const step = Math.ceil((most - LEAST_POWER) / 8);
  for (let at = Math.ceil(LEAST_POWER / step) * step; at <= most; at += step) {
    const text = at === 0 ? "bound" : `${at === LEAST_POWER ? "≤ " : ""}1e${at}`;
    plot.append(
      shape("line", { x1: left, x2: width - right, y1: y(at), y2: y(at), class: at ? "" : "bound" }),
      shape("text", { x: left - 6, y: y(at) + 4, "text-anchor": "end" }, text),
    );
  }
  const caption = `nodes in running order, 1 to ${number(last + 1)}`;
  plot.append(shape("text", { x: (left + width) / 2, y: height - 6, "text-anchor": "middle" }, caption));
  for (const point of points) {
    const size = point.error == null ? "no values" : `${rounded(point.error)} times its bound`;
    const kind = `${point.failed ? "failed" : "passed"} ${point.alone ? "alone" : "several"}`;
    const mark = shape(
      "circle",
      { cx: x(point.node), cy: y(power(point)), r: point.failed ? 4 : 3, class: kind },
      shape("title", {}, `${point.title}: ${size}`),
    );
    mark.addEventListener("click", () => onChoice(point.title));
    plot.append(mark);
  }
  return plot;
}

function modelCard(model, heading, onChoice) {
  const key = "A dot is one node alone. A ring is a group of nodes, at the place of its last one.";
  const plot = model.points.length ? [errorPlot(model.points, onChoice), element("p", "muted", key)] : [];
  return element("article", "model panel", element("h3", "", heading), list(model.lines), ...plot);
}
