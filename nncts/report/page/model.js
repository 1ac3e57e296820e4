// Each model file's summary, and a plot of every case's error against its bound along the model.
// As wide as it will be drawn, so that its labels keep their size on a phone.
const PLOT = { width: Math.min(Math.max(innerWidth - 60, 300), 1200), height: 240, left: 64, right: 12, top: 10, bottom: 34 };
const LEAST_POWER = -4;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  node.append(...children);
  return withAttributes(node, attributes);
}

function errorText({ outcome, error, mismatches = [] }) {
  if (error == null) return `${outcome}, with no values`;
  return mismatches.map(howWrong).find(Boolean) ?? (error > 1 ? outcome : `${rounded(error)} times its bound`);
}

function errorPlot(points) {
  const { width, height, left, right, top, bottom } = PLOT;
  const power = (point) => Math.log10(point.item.observed.error ?? Infinity);
  const finite = points.map(power).filter((value) => value < 20);
  const most = Math.ceil(finite.reduce((a, b) => Math.max(a, b), 0.5));
  const last = points.reduce((most, point) => Math.max(most, point.node), 1);
  const x = (node) => left + 8 + (node / last) * (width - left - right - 16);
  const y = (value) => {
    const share = (most - Math.min(Math.max(value, LEAST_POWER), most)) / (most - LEAST_POWER);
    return top + share * (height - top - bottom);
  };
  const label = "Each case's worst error, as a multiple of its bound, along the model";
  const plot = shape("svg", { viewBox: `0 0 ${width} ${height}`, class: "plot", role: "group", "aria-label": label });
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
  const marks = points.map((point) => {
    const { item } = point;
    const kind = `${item.group ? "failed" : "passed"} ${point.alone ? "alone" : "several"}`;
    const dot = shape("circle", { cx: x(point.node), cy: y(power(point)), r: item.group ? 4 : 3, class: kind });
    const title = shape("title", {}, `${item.title}: ${errorText(item.observed)}`);
    const node = linked(shape("a", {}, title, dot), caseAddress(item));
    plot.append(node);
    return { ...point, link: node };
  });
  marks.sort((a, b) => a.node - b.node || b.alone - a.alone);
  const frame = element("div", "", plot);
  const first = marks.find((mark) => mark.item.group) ?? marks[0];
  arrowKeys(frame, [marks.map((mark) => mark.link)], first.link);
  return [frame, readout(frame, first.link, (target) => target.closest("a")?.textContent)];
}

function modelCard(run, model) {
  const points = model.points.map((point) => ({ ...point, item: run.cases[point.case] }));
  const key =
    "Each mark is a case's worst error, as a multiple of its bound; above the dashed line it fails. " +
    "A dot is one node alone. A ring is a group of nodes, at the place of its last one.";
  const plot = points.length ? [...errorPlot(points), element("p", "muted", key)] : [];
  const heading = severalRuns ? `${model.path} on ${run.name}` : model.path;
  return element("article", "model panel", element("h2", "", heading), list(model.lines), ...plot);
}

function showModels() {
  byId("models").append(...runs.flatMap((run) => run.models.map((model) => modelCard(run, model))));
}
