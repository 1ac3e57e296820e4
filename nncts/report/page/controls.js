// The search field and the menus above the list, and the line that says what they leave.
const form = byId("filters");
// The history entry that the present run of keystrokes began.
let typedEntry = null;

function menu(key) {
  const { label, values } = FILTERS[key];
  const select = withAttributes(element("select", "control", new Option("all", "")), { name: key });
  for (const value of new Set(values)) select.add(new Option(value, value));
  const node = element("label", "", label, select);
  node.hidden = key === "run" ? !severalRuns : !values.length;
  return node;
}

function onEdit({ target }) {
  const wanted = { ...view, ...NO_CASE, rows: "", [target.name]: target.value };
  const isTyping = target.name === "search";
  if (isTyping && typedEntry === history.state.key) return amend(wanted);
  const before = history.state.key;
  go(wanted);
  typedEntry = isTyping && history.state.key !== before ? history.state.key : null;
}

function endTyping() {
  finishRewrite();
  typedEntry = null;
}

function setUpControls() {
  byId("clear").before(...Object.keys(FILTERS).map(menu));
  form.addEventListener("input", onEdit);
  form.addEventListener("focusout", endTyping);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    revealCases();
  });
  byId("clear").addEventListener("click", () => go({ matrix: view.matrix }));
}

function drawControls({ searched, matching }) {
  for (const key of ["search", ...Object.keys(FILTERS)]) {
    const control = form.elements[key];
    // Setting a field's text, even to the same, would disturb an input method.
    if (control.value !== (view[key] ?? "")) control.value = view[key] ?? "";
    control.classList.toggle("on", key in view);
  }
  const active = activeFilters(view).map((key) => `${FILTERS[key].label}: ${quoted(view[key])}`);
  byId("found").textContent = `${number(matching.length)} of ${counted(cases.length, "case")}`;
  byId("active").textContent = active.length ? `, filtered by ${listed(active)}.` : "";
  const hidden = view.search?.trim() ? searched.length - matching.length : 0;
  const offer = link("", { search: view.search }, "Search all cases");
  const hint = `${active.length > 1 ? "These filters hide" : "This filter hides"} ${counted(hidden, "case")}`;
  byId("hidden").replaceChildren(...(hidden ? [` ${hint} that the search finds. `, offer] : []));
}
