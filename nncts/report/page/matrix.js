// The table of operations by data type. Several runs stand side by side in each column.
const MARKS = { passed: "✓", failed: "✗", unsupported: "○" };
const ALL_CASES = "";

const cellKey = (operation, type) => `${operation} ${type}`;
const countsOf = (run, operation, type) => run.matrix[cellKey(operation, type)];
const has = (operation, kind) => runs.some((run) => types.some((t) => countsOf(run, operation, t)?.[kind]));

// Lost support, or a known failure that now passes, fails the build though it is no failed case.
const failingCells = new Map(runs.map((run) => [run, new Set()]));
const failingOperations = new Set();
for (const item of cases.filter(urgency)) {
  for (const operation of [ALL_CASES, ...item.operations]) {
    failingOperations.add(operation);
    if (item.fails_build) failingCells.get(item.run).add(cellKey(operation, item.type));
  }
}

const MATRIX_VIEWS = {
  failed: { label: "with failures", rows: operations.filter((name) => failingOperations.has(name)) },
  unsupported: { label: "with unsupported cases", rows: operations.filter((name) => has(name, "unsupported")) },
  all: { label: "all", rows: operations },
};
const USUAL_MATRIX = MATRIX_VIEWS.failed.rows.length ? "failed" : "all";
let drawnMatrix = "";

function matrixCell(run, operation, type) {
  const counts = countsOf(run, operation, type);
  const cell = element("td", run === runs[0] ? "first" : "");
  if (!counts) return cell;
  const kinds = Object.keys(MARKS).filter((kind) => counts[kind]);
  const fails = failingCells.get(run).has(cellKey(operation, type));
  const failedTone = fails ? "failed" : "known";
  const tone = fails || counts.failed ? failedTone : counts.passed ? "passed" : "unsupported";
  const words = kinds.map((kind) => `${number(counts[kind])} ${kind}`);
  const parts = kinds.map((kind, at) => {
    const part = element("span", kind === "failed" ? failedTone : kind, `${MARKS[kind]}${number(counts[kind])}`);
    return withAttributes(part, { role: "img", "aria-label": words[at] });
  });
  const node = link(`cell ${tone}`, inRun(run, { operation, type }), ...parts);
  const remark = tone === "known" ? "; the failures are known" : fails && !counts.failed ? "; fails the build" : "";
  const title = `${operation || "All operations"}, ${type}, ${run.name}: ${words.join(", ")}${remark}`;
  const column = severalRuns ? `${type} on ${run.name}` : type;
  cell.append(withAttributes(node, { title, "data-column": column }));
  return cell;
}

function matrixHead(shownTypes) {
  const corner = withAttributes(element("th", "corner muted", "operation"), { rowspan: severalRuns ? 2 : 1 });
  const top = element("tr", "", corner);
  const names = element("tr", "");
  for (const type of shownTypes) {
    top.append(withAttributes(element("th", "first", link("", { type }, type)), { colspan: runs.length }));
    names.append(...runs.map((run, at) => element("th", at ? "muted" : "muted first", run.name)));
  }
  return element("thead", "", top, severalRuns && names);
}

function matrixTable(shown) {
  const shownTypes = types.filter((type) => runs.some((run) => shown.some((name) => countsOf(run, name, type))));
  const body = element("tbody", "");
  for (const operation of [ALL_CASES, ...shown]) {
    const name = link("", { operation }, operation || "All operations");
    const cells = shownTypes.flatMap((type) => runs.map((run) => matrixCell(run, operation, type)));
    body.append(element("tr", operation ? "" : "total", withAttributes(element("th", "", name), { scope: "row" }), ...cells));
  }
  const table = element("table", "", matrixHead(shownTypes), body);
  withAttributes(table, { id: "matrix", role: "grid", "aria-label": "Cases by operation and data type" });

  const links = (row) => [...row.cells].flatMap((cell) => [cell.querySelector("a"), ...Array(cell.colSpan - 1)]);
  const rows = [table.rows[0], ...body.rows].map(links);
  arrowKeys(table, rows, rows[1][0]);
  // The heading row and the first column stay in place, and must not cover what has the focus.
  table.addEventListener("focusin", ({ target }) => {
    table.style.setProperty("--head", `${table.tHead.offsetHeight + 4}px`);
    table.style.setProperty("--pinned", `${table.rows[0].cells[0].offsetWidth + 4}px`);
    if (target.matches(":focus-visible")) target.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  return table;
}

function whatIsHidden(shown) {
  const visible = new Set(shown);
  const hidden = operations.length - shown.length;
  if (!hidden) return "";
  const kinds = ["failed", "unsupported"].flatMap((kind) => {
    const count = MATRIX_VIEWS[kind].rows.filter((name) => !visible.has(name)).length;
    return count ? [`${number(count)} ${MATRIX_VIEWS[kind].label}`] : [];
  });
  const among = kinds.length ? `, including ${listed(kinds)}` : ", in which every case passed";
  return `This view hides ${number(hidden)} of ${counted(operations.length, "operation")}${among}.`;
}

function setUpMatrix() {
  const choices = byId("matrix-views");
  for (const [value, { label, rows }] of Object.entries(MATRIX_VIEWS)) {
    const radio = withAttributes(element("input", ""), { type: "radio", name: "matrix", value, autocomplete: "off" });
    if (rows.length) choices.append(element("label", "", radio, ` ${label} (${number(rows.length)})`));
  }
  choices.addEventListener("input", ({ target }) => go({ ...view, matrix: target.value !== USUAL_MATRIX && target.value }));
  choices.hidden = choices.childElementCount < 2;
  byId("shared-blame").hidden = !cases.some((item) => item.group && item.operations.length > 1);
  byId("operations").hidden = !operations.length;
  byId("never-run-mark").hidden = !FILTERS.outcome.values.includes("never-run");
  byId("known-mark").hidden = !cases.some((item) => item.group && !item.fails_build);
}

function drawMatrix() {
  const name = view.matrix ?? USUAL_MATRIX;
  for (const radio of byId("matrix-views").elements) radio.checked = radio.value === name;
  if (name === drawnMatrix) return;
  drawnMatrix = name;
  const { rows } = MATRIX_VIEWS[name];
  byId("matrix-hidden").textContent = whatIsHidden(rows);
  byId("matrix-box").replaceChildren(matrixTable(rows));
}
