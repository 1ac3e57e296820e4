// How one output is wrong: its worst elements, and a heat map of those around the worst.
const WIDEST_HEAT_MAP = 32;
const TALLEST_HEAT_MAP = 16;
// An error this many times the tolerance gets the strongest colour, even beside a larger one.
const HOTTEST_ERROR = 1e6;

const valueText = (value) => (Object.is(value, -0) ? "-0" : String(value));
const indexText = (index) => `[${index.join(", ")}]`;

function indexOf(position, shape) {
  const index = [];
  for (const size of [...shape].reverse()) {
    index.unshift(position % size);
    position = Math.floor(position / size);
  }
  return indexText(index);
}

// NaN where a value is "nan" or "inf". Integers beyond 2**53 come as strings too.
function distance({ expected, actual }) {
  const isWhole = (value) => /^-?\d+$/.test(value);
  const whole = isWhole(expected) && isWhole(actual);
  return Math.abs(whole ? Number(BigInt(actual) - BigInt(expected)) : actual - expected);
}

// The stored error is a multiple of the tolerance, which says nothing where that is 0.
function howWrong({ worst: [worst] = [] }) {
  if (!worst) return "";
  const off = distance(worst);
  if (Number.isNaN(off)) return `${worst.actual} where ${worst.expected} is expected`;
  if (!worst.allowed) return `off by ${rounded(off)} where it must be exact`;
  const times = rounded(off / worst.allowed);
  return `off by ${rounded(off)}, ${times > 1 ? `${times} times` : "just over"} the tolerance`;
}

function worstRows({ worst = [] }) {
  return worst.map((each) => {
    const off = distance(each);
    const offBy = Number.isNaN(off) ? "–" : rounded(off);
    const allowed = each.allowed ? rounded(each.allowed) : "exact";
    return [indexText(each.index), valueText(each.expected), valueText(each.actual), offBy, allowed];
  });
}

function worstValues(mismatch) {
  const row = (tag, texts) => element("tr", "", ...texts.map((text) => element(tag, "", text)));
  const table = element(
    "table",
    "worst",
    row("th", ["index", "expected", "actual", "off by", "allowed"]),
    ...worstRows(mismatch).map((texts) => row("td", texts)),
  );
  return element(
    "div",
    "",
    element("p", "muted", `Worst element: ${howWrong(mismatch)}`),
    element("div", "scrolls", table),
    element("p", "muted", `Tolerance: ${mismatch.rule}`),
  );
}

// Rows span whole trailing dimensions, so that a wrong channel or border shows as a stripe.
function rowLength(shape, count) {
  let length = 1;
  for (const size of shape.slice(shape.length > 1 ? 1 : 0).reverse()) {
    if (length * size > WIDEST_HEAT_MAP) break;
    length *= size;
  }
  return count > length * TALLEST_HEAT_MAP ? WIDEST_HEAT_MAP - (WIDEST_HEAT_MAP % length) : length;
}

function heatCaption({ start, error }, shape) {
  const size = shape.reduce((a, b) => a * b, 1);
  const tensor = `${number(size)} elements of shape ${shape.join("×")}`;
  if (error.length === size) return `All ${tensor}`;
  return `${number(error.length)} of the ${tensor}, starting at index ${indexOf(start, shape)}`;
}

function heatMap({ excerpt, shape = [] }) {
  const columns = rowLength(shape, excerpt.error.length);
  const largest = Math.max(...excerpt.error);
  const hottest = Math.min(largest, HOTTEST_ERROR);
  const cells = excerpt.error.map((error, at) => {
    const cell = element("span", error > 1 ? "wrong" : "right");
    const heat = error >= hottest ? 1 : Math.log(error) / Math.log(hottest);
    if (error > 1) cell.style.setProperty("--heat", `${35 + 65 * heat}%`);
    const values = `expected ${valueText(excerpt.expected[at])}, got ${valueText(excerpt.actual[at])}`;
    const title = `${indexOf(excerpt.start + at, shape)} ${values}${error > 1 ? " (wrong)" : ""}`;
    return withAttributes(cell, { role: "gridcell", title });
  });
  const indent = excerpt.start % columns;
  cells[0].style.gridColumnStart = indent + 1;
  const places = [...Array(indent), ...cells];
  const rows = [];
  while (places.length) rows.push(places.splice(0, columns));

  const lines = rows.map((row) => withAttributes(element("div", "", ...row), { role: "row" }));
  const grid = withAttributes(element("div", "heat", ...lines), { role: "grid", "aria-label": "Heat map" });
  grid.style.setProperty("--columns", columns);
  const worst = cells[excerpt.error.indexOf(largest)];
  arrowKeys(grid, rows, worst);
  const values = readout(grid, worst, (target) => target.title);
  const key = "× is wrong, and a stronger red is further off. Point at one, or use the arrow keys.";
  const caption = element("p", "muted", heatCaption(excerpt, shape));
  return element("div", "", caption, grid, values, element("p", "muted", key));
}

function mismatchView(mismatch) {
  const hasMap = mismatch.excerpt?.error.length > 1;
  return element(
    "div",
    "",
    element("h3", "", mismatch.message),
    mismatch.explanation && element("p", "explanation", `Looks like: ${mismatch.explanation}`),
    element("div", "evidence", mismatch.worst && worstValues(mismatch), hasMap && heatMap(mismatch)),
  );
}
