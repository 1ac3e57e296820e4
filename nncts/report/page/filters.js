// Which cases a view lists. Each filter has a key in the address, and a menu of its values.
const ANY_FAILURE = "any failure";
const FAILS_BUILD = "fails the build";

const namesIn = (field) => runs.flatMap((run) => run[field].map((each) => each.name));
const standings = namesIn("standings");

const FILTERS = {
  run: {
    label: "Run",
    values: runs.map((run) => run.name),
    fits: (item, name) => item.run.name === name,
  },
  outcome: {
    label: "Outcome",
    values: [
      ...(cases.some((item) => item.group) ? [ANY_FAILURE] : []),
      ...(standings.length ? [FAILS_BUILD] : []),
      ...namesIn("outcomes"),
    ],
    fits(item, name) {
      if (name === FAILS_BUILD) return item.fails_build;
      return name === ANY_FAILURE ? item.group : item.observed.outcome === name;
    },
  },
  baseline: {
    label: standings.length && standings.every((name) => name === "flaky") ? "Retries" : "Baseline",
    values: standings,
    fits: (item, name) => item.standing === name,
  },
  operation: {
    label: "Operation",
    values: operations,
    fits: (item, name) => item.operations.includes(name),
  },
  type: { label: "Data type", values: types, fits: (item, name) => item.type === name },
  cause: { label: "Cause", values: namesIn("groups"), fits: (item, name) => item.group?.name === name },
  reason: {
    label: "Why unsupported",
    values: namesIn("reasons"),
    fits: (item, name) => item.reason?.name === name,
  },
};

const activeFilters = (view) => Object.keys(FILTERS).filter((key) => view[key]);

// All that the page can say of a case, in its row, its details or its group.
function searchText(item) {
  const { outcome, message, log, flaky, mismatches = [] } = item.observed;
  const texts = [
    item.title,
    outcome === "pass" ? "passed" : outcome,
    item.group && `failed ${item.group.title}`,
    item.reason && `${item.reason.name} (${item.reason.scope})`,
    item.standing,
    flaky && "flaky",
    severalRuns && item.run.name,
    message,
    log,
    item.rerun,
    ...caseFacts(item).map(([, text]) => text),
    ...mismatches.flatMap((each) => [each.message, each.explanation, each.rule, ...worstRows(each).flat()]),
  ];
  return texts.filter(Boolean).join("\n").toLowerCase();
}

// The cases that hold every word. Those that hold them in their names come first.
function search(text = "") {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return cases;
  const holdsAll = (text) => words.every((word) => text.includes(word));
  const [named, others] = [[], []];
  for (const item of cases) {
    item.searchText ??= searchText(item);
    if (holdsAll(item.searchText)) (holdsAll(item.title.toLowerCase()) ? named : others).push(item);
  }
  return named.concat(others);
}

function selection(view) {
  const searched = search(view.search);
  const active = activeFilters(view);
  const matching = searched.filter((item) => active.every((key) => FILTERS[key].fits(item, view[key])));
  return { searched, matching };
}
