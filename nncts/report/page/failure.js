const WIDEST_HEAT_MAP = 32;
// An error this many times the tolerance gets the strongest colour, even beside a larger one.
const HOTTEST_ERROR = 1e6;

function indexOf(position, shape) {
  const index = [];
  for (const size of [...shape].reverse()) {
    index.unshift(position % size);
    position = Math.floor(position / size);
  }
  return `[${index.join(", ")}]`;
}

// Rows span whole trailing dimensions, so that a wrong channel or border shows as a stripe.
function rowLength(shape) {
  let length = 1;
  for (const size of shape.slice(shape.length > 1 ? 1 : 0).reverse()) {
    if (length * size > WIDEST_HEAT_MAP) return length > 3 ? length : 8 * length;
    length *= size;
  }
  return length;
}

function heatMap({ excerpt, shape = [] }) {
  const grid = element("div", "heat");
  const readout = element("p", "readout muted", "Point at an element for its values.");
  const columns = rowLength(shape);
  const hottest = Math.min(Math.max(...excerpt.error), HOTTEST_ERROR);
  grid.style.setProperty("--columns", columns);
  excerpt.error.forEach((error, at) => {
    const cell = element("span", error > 1 ? "wrong" : "right");
    const heat = error >= hottest ? 1 : Math.log(error) / Math.log(hottest);
    if (error > 1) cell.style.setProperty("--heat", `${35 + 65 * heat}%`);
    if (at === 0) cell.style.gridColumnStart = (excerpt.start % columns) + 1;
    const index = indexOf(excerpt.start + at, shape);
    cell.title = `${index} expected ${excerpt.expected[at]}, got ${excerpt.actual[at]}`;
    cell.addEventListener("pointerenter", () => (readout.textContent = cell.title));
    grid.append(cell);
  });
  const last = excerpt.start + excerpt.error.length - 1;
  const extent = `${indexOf(excerpt.start, shape)} to ${indexOf(last, shape)}`;
  const caption = `Error of ${extent}; the stronger the red, the larger`;
  return element("div", "", element("p", "muted", caption), grid, readout);
}

function worstValues({ worst, rule }) {
  const row = (tag, texts) => element("tr", "", ...texts.map((t) => element(tag, "", String(t))));
  const table = element("table", "worst", row("th", ["index", "expected", "actual", "allowed"]));
  for (const { index, expected, actual, allowed } of worst) {
    table.append(row("td", [`[${index.join(", ")}]`, expected, actual, rounded(allowed)]));
  }
  const tolerance = element("p", "muted", `Tolerance for ${rule}`);
  return element("div", "", element("p", "muted", "Worst elements"), table, tolerance);
}

function mismatchView(mismatch) {
  const values = [mismatch.worst && worstValues(mismatch), mismatch.excerpt && heatMap(mismatch)];
  return element(
    "div",
    "",
    element("h4", "", mismatch.message),
    mismatch.explanation && element("p", "explanation", mismatch.explanation),
    element("div", "evidence", ...values),
  );
}

function detailView(item) {
  const { message, phase, error, log, rewrites, precision, reference, mismatches = [] } = item.observed;
  const facts = [
    item.place,
    item.operations.join(", "),
    item.type,
    phase && `stopped in ${phase}`,
    error > 0 && `error ${rounded(error)} times the tolerance`,
    precision && `precision asked for: ${precision}`,
    reference && `expected values from ${reference}`,
    rewrites && `rewritten: ${rewrites.join(", ")}`,
  ];
  const block = (heading, text, className = "") =>
    text && element("div", "", element("h4", "", heading), element("pre", className, text));
  const repeated = mismatches.some((mismatch) => mismatch.message === message);
  return element(
    "div",
    "detail",
    element("p", "muted", facts.filter(Boolean).join(" · ")),
    item.note && element("p", "", `Baseline: ${item.note}`),
    block("Message", repeated ? "" : message),
    ...mismatches.map(mismatchView),
    block("Log", log),
    item.trimmed && element("p", "muted", "To keep the page small, it has no heat map or log here."),
    block("Rerun", item.rerun, "command"),
  );
}
