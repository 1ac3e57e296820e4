// One case: its row in the list, and the details that open under it.

// The parts of an address that name the case. The name alone does, unless another case has it too.
const caseAddress = (item) => ({ case: item.title, on: severalRuns && item.run.name, spec: item.spec });

function caseFacts(item) {
  const { phase, error, rewrites, precision, reference } = item.observed;
  const facts = [
    ["Baseline", item.note],
    ["Source", item.place],
    ["Operations", item.operations.join(", ")],
    ["Data type", item.type],
    ["Expected", item.expect_failure && "a failure: the driver must reject the model, or stop its loop"],
    ["Stopped in", phase],
    ["Worst element", error > 0 && error <= 1 && `uses ${rounded(100 * error)}% of its tolerance`],
    ["Precision asked for", precision],
    ["Expected values from", reference],
    ["Rewritten", rewrites?.join(", ")],
  ];
  return facts.filter(([, text]) => text);
}

// It takes the focus, so that the keyboard can scroll it.
function textBlock(heading, text, className = "") {
  if (!text) return null;
  const block = withAttributes(element("pre", className, text), { tabindex: 0, role: "group", "aria-label": heading });
  return element("div", "", element("h3", "", heading), block);
}

function caseDetails(item) {
  const { message, log, mismatches = [] } = item.observed;
  const { group, run } = item;
  const cause = group && link("", inRun(run, { cause: group.name }), group.title);
  const facts = [...(cause ? [["Cause", cause]] : []), ...caseFacts(item)];
  const repeated = mismatches.some((mismatch) => mismatch.message === message);
  return element(
    "div",
    "detail",
    textBlock("Message", repeated ? "" : message),
    ...mismatches.map(mismatchView),
    textBlock("Log", log),
    item.trimmed && element("p", "muted", "To keep the page small, it has no heat map or log here."),
    textBlock("Run it again", item.rerun, "command"),
    copyButtons({ command: item.rerun, link: urlOf(caseAddress(item)) }),
    element("dl", "", ...facts.flatMap(([name, text]) => [element("dt", "muted", name), element("dd", "", text)])),
  );
}

function caseRow(item) {
  const { outcome, message, flaky, mismatches = [] } = item.observed;
  const standingTone = item.fails_build ? "failed" : "known";
  const tone = item.group ? standingTone : outcome === "pass" ? "passed" : "unsupported";
  const summary = element(
    "summary",
    "",
    element("span", `badge ${tone}`, outcome),
    element("span", "name", item.title),
    element("span", "gist muted", mismatches[0]?.explanation || message || mismatches[0]?.message),
    flaky && item.standing !== "flaky" && element("span", "badge known", "flaky"),
    item.standing && element("span", `badge ${standingTone}`, item.standing),
    severalRuns && element("span", "muted", item.run.name),
  );
  return element("details", "case", summary);
}
