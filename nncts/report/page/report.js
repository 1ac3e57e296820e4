const PAGE_SIZE = 100;
const ANY_FAILURE = "any failure";
const MARKS = { passed: "✓", failed: "✗", unsupported: "○" };

const { runs, operations, types } = JSON.parse(byId("data").textContent);
const filters = byId("filters");
const cases = runs.flatMap((run, index) =>
  run.cases.map((item) => Object.assign(item, { run: String(index) })),
);
const urgency = (item) => 2 * Boolean(item.fails_build) + Boolean(item.group);
cases.sort((a, b) => urgency(b) - urgency(a));
let matching = [];

function searchText(item) {
  const { message, mismatches = [] } = item.observed;
  const explanations = mismatches.map((mismatch) => mismatch.explanation);
  const texts = [item.title, item.place, item.note, message, ...item.operations, ...explanations];
  item.searchText ??= texts.join("\n").toLowerCase();
  return item.searchText;
}

function applyFilters() {
  const wanted = Object.fromEntries(new FormData(filters));
  const words = wanted.search.toLowerCase().split(/\s+/).filter(Boolean);
  const exact = ["run", "standing", "type", "group"].filter((key) => wanted[key]);
  const hasOutcome = (item) =>
    wanted.outcome === ANY_FAILURE ? item.group : item.observed.outcome === wanted.outcome;
  matching = cases.filter(
    (item) =>
      exact.every((key) => item[key] === wanted[key]) &&
      (!wanted.outcome || hasOutcome(item)) &&
      (!wanted.operation || item.operations.includes(wanted.operation)) &&
      words.every((word) => searchText(item).includes(word)),
  );
  byId("found").textContent = `${number(matching.length)} of ${counted(cases.length, "case")}`;
  byId("cases").replaceChildren();
  showMore();
}

function showMore() {
  const shown = byId("cases").childElementCount;
  byId("cases").append(...matching.slice(shown, shown + PAGE_SIZE).map(caseRow));
  byId("more").hidden = shown + PAGE_SIZE >= matching.length;
}

function showOnly(wanted) {
  filters.reset();
  for (const [name, value] of Object.entries(wanted)) filters.elements[name].value = value;
  applyFilters();
  byId("listing").scrollIntoView();
}

function caseRow(item) {
  const { outcome, message, mismatches = [] } = item.observed;
  const standingTone = item.fails_build ? "failed" : "known";
  const tone = item.group ? standingTone : outcome === "pass" ? "passed" : "unsupported";
  const telling = !["fine", "failed"].includes(item.standing);
  const summary = element(
    "summary",
    "",
    element("span", `badge ${tone}`, outcome),
    element("span", "name", item.title),
    element("span", "gist muted", mismatches[0]?.explanation || message || mismatches[0]?.message),
    item.observed.flaky && item.standing !== "flaky" && element("span", "badge known", "flaky"),
    telling && element("span", `badge ${standingTone}`, item.standing),
    runs.length > 1 && element("span", "muted", runs[item.run].name),
  );
  const row = element("details", "case", summary);
  summary.addEventListener("click", () => row.append(detailView(item)), { once: true });
  return row;
}

function runCard(run, index) {
  const bar = element("div", "bar");
  const outcomes = element("div", "counts");
  for (const { name, count, tone } of run.outcomes) {
    const part = element("span", tone);
    part.style.flexGrow = count;
    bar.append(part);
    const label = element("span", tone, element("strong", "", number(count)), ` ${name}`);
    outcomes.append(button("", () => showOnly({ run: index, outcome: name }), label));
  }
  const standings = run.standings.map(({ name, count, tone }) => {
    const show = () => showOnly({ run: index, standing: name });
    return button(`badge ${tone}`, show, `${name}: ${number(count)}`);
  });
  const verdict = element("span", `badge ${run.passed ? "passed" : "failed"}`, run.verdict);
  return element(
    "article",
    "run panel",
    element("header", "", element("h3", "", run.name), verdict),
    element("p", "muted", run.facts.join(" · ")),
    bar,
    outcomes,
    standings.length && element("p", "counts", ...standings),
    ...run.caveats.map((caveat) => element("p", "warning", caveat)),
    run.incomplete && element("p", "warning", `Incomplete: ${run.incomplete}`),
    folded("warning", run.load_errors, "spec did not load", "specs did not load"),
    folded("", run.stale, "baseline entry matches nothing", "baseline entries match nothing"),
  );
}

function folded(className, lines, one, many) {
  if (!lines.length) return null;
  const summary = element("summary", "", counted(lines.length, one, many));
  const node = element("details", className, summary, list(lines));
  node.open = lines.length <= 5;
  return node;
}

function showGroups() {
  for (const run of runs) {
    if (runs.length > 1 && run.groups.length) byId("groups").append(element("h3", "", run.name));
    for (const { id, number: place, count, cause, excused, standing } of run.groups) {
      const row = button(
        `group ${excused ? "known" : "failed"}`,
        () => showOnly({ group: id }),
        element("span", "muted", `${place}.`),
        element("strong", "", count),
        element("span", "cause", cause),
        standing && element("span", "badge known", standing),
      );
      byId("groups").append(row);
      filters.elements.group.add(new Option(`${count}: ${cause}`, id));
    }
  }
  byId("causes").hidden = !byId("groups").childElementCount;
}

const cellOf = (run, operation, type) => run.matrix[`${operation} ${type}`];

function matrixCell(run, index, operation, type) {
  const counts = cellOf(run, operation, type);
  const cell = element("td", index ? "" : "first");
  if (!counts) return cell;
  const kinds = Object.keys(MARKS).filter((kind) => counts[kind]);
  const parts = kinds.map((kind) => element("span", kind, `${MARKS[kind]}${number(counts[kind])}`));
  const tone = counts.failed ? "failed" : counts.passed ? "passed" : "unsupported";
  const node = button(`cell ${tone}`, () => showOnly({ run: index, operation, type }), ...parts);
  const words = kinds.map((kind) => `${number(counts[kind])} ${kind}`).join(", ");
  node.title = `${operation}, ${type}, ${run.name}: ${words}`;
  cell.append(node);
  return cell;
}

function matrixHead(shownTypes) {
  const top = element("tr", "", element("th", ""));
  const names = element("tr", "", element("th", ""));
  for (const type of shownTypes) {
    const heading = element("th", "first", button("", () => showOnly({ type }), type));
    heading.colSpan = runs.length;
    top.append(heading);
    names.append(...runs.map((run, i) => element("th", i ? "muted" : "muted first", run.name)));
  }
  return element("thead", "", top, runs.length > 1 && names);
}

function showMatrix() {
  const fails = (name) => runs.some((run) => types.some((t) => cellOf(run, name, t)?.failed));
  const shown = byId("failing-only").checked ? operations.filter(fails) : operations;
  const shownTypes = types.filter((t) => runs.some((run) => shown.some((o) => cellOf(run, o, t))));
  const body = element("tbody", "");
  for (const operation of shown) {
    const heading = element("th", "", button("", () => showOnly({ operation }), operation));
    const cells = shownTypes.flatMap((t) => runs.map((run, i) => matrixCell(run, i, operation, t)));
    body.append(element("tr", "", heading, ...cells));
  }
  byId("matrix").replaceChildren(matrixHead(shownTypes), body);
}

function offer(name, values) {
  for (const value of new Set(values)) filters.elements[name].add(new Option(value, value));
}

byId("runs").append(...runs.map(runCard));
for (const run of runs) {
  for (const model of run.models) {
    const heading = runs.length > 1 ? `${model.path} on ${run.name}` : model.path;
    byId("models").append(modelCard(model, heading, (search) => showOnly({ search })));
  }
}
showGroups();
byId("failing-only").checked = !byId("causes").hidden;
byId("failing-only").parentElement.hidden = byId("causes").hidden;
showMatrix();
runs.forEach((run, index) => filters.elements.run.add(new Option(run.name, index)));
filters.elements.run.hidden = runs.length === 1;
offer("outcome", [ANY_FAILURE, ...cases.map((item) => item.observed.outcome)]);
offer("standing", cases.map((item) => item.standing));
offer("operation", operations);
offer("type", types);
applyFilters();

filters.addEventListener("input", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", () => showOnly({}));
byId("more").addEventListener("click", showMore);
byId("failing-only").addEventListener("change", showMatrix);
