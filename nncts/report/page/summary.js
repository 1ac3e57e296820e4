// The top of the page: each run's verdict and totals, its causes, and why cases are unsupported.
const MOST_UNFOLDED = 5;

function folded(className, lines, one, many) {
  if (!lines.length) return null;
  const summary = element("summary", "", counted(lines.length, one, many));
  const node = element("details", className, summary, list(lines));
  node.open = lines.length <= MOST_UNFOLDED;
  return node;
}

function runCard(run) {
  const bar = element("div", "bar");
  const totals = element("p", "counts");
  for (const { name, count, tone } of run.outcomes) {
    const part = element("span", tone);
    part.style.flexGrow = count;
    bar.append(part);
    totals.append(link(tone, inRun(run, { outcome: name }), element("strong", "", number(count)), ` ${name}`));
  }
  const standings = run.standings.map(({ name, count, tone }) =>
    link(`badge ${tone}`, inRun(run, { baseline: name }), `${name}: ${number(count)}`),
  );
  return element(
    "article",
    `run panel ${run.passed ? "passed" : "failed"}`,
    element("h2", "", element("span", "verdict", run.verdict), " ", element("span", "backend", `on ${run.name}`)),
    run.incomplete && element("p", "warning", `Incomplete: ${run.incomplete}`),
    ...run.notes.map((note) => element("p", "note", note)),
    folded("warning", run.load_errors, "spec did not load", "specs did not load"),
    run.outcomes.length && bar,
    totals,
    standings.length && element("p", "counts", ...standings),
    folded("", run.stale, "baseline entry matches nothing", "baseline entries match nothing"),
    element("p", "muted", run.facts.join(" · ")),
  );
}

// What fails the build comes before what the baseline knows.
function causeRows(run) {
  const groups = [...run.groups].sort((a, b) => a.excused - b.excused);
  return groups.map(({ name, number: place, count, cause, excused, standing }) =>
    link(
      `group ${excused ? "known" : "failed"}`,
      inRun(run, { cause: name }),
      element("span", "place muted", `${place}.`),
      element("strong", "", count),
      element("span", "cause", cause),
      standing && element("span", "badge known", standing),
    ),
  );
}

function reasonRows(run) {
  return run.reasons.map(({ name, count, scope }) =>
    link(
      "group unsupported",
      inRun(run, { reason: name }),
      element("strong", "", counted(count, "case")),
      element("span", "cause", name, " ", element("span", "muted", scope && `(${scope})`)),
    ),
  );
}

function fillSection(id, rowsOf, unfolded, one, many) {
  const panel = byId(id).querySelector(".groups");
  for (const run of runs) {
    const rows = rowsOf(run);
    if (severalRuns && rows.length) panel.append(element("h3", "", run.name));
    // A fold for one row would save nothing.
    const rest = rows.length > unfolded + 1 ? rows.splice(unfolded) : [];
    panel.append(...rows);
    if (!rest.length) continue;
    const fold = element("details", "", element("summary", "muted", counted(rest.length, one, many)));
    for (const row of rest) fold.append(row);
    panel.append(fold);
  }
  byId(id).hidden = !panel.hasChildNodes();
}

function showSummary() {
  byId("runs").replaceChildren(...runs.map(runCard));
  fillSection("causes", causeRows, 3 * MOST_UNFOLDED, "more cause");
  fillSection("reasons", reasonRows, MOST_UNFOLDED, "more reason");
}
