// The list of cases, with the one that the address names open.
const NO_CASE = { case: "", on: "", spec: "" };

let shown = [];
let opened = null;

const rowCount = () => Number(view.rows ?? PAGE_SIZE);
const summaryOf = (item) => item.row.firstChild;

// A row is made once, so that Back can return the focus to it.
function rowOf(item) {
  if (item.row) return item.row;
  item.row = caseRow(item);
  summaryOf(item).addEventListener("click", (event) => {
    event.preventDefault();
    toggle(item);
  });
  return item.row;
}

function toggle(item) {
  const top = () => item.row.getBoundingClientRect().top;
  const before = top();
  go({ ...view, ...(item === opened ? NO_CASE : caseAddress(item)) });
  if (!item.row.isConnected) return revealCases();
  // A case that closed above it must not move this one.
  scrollBy(0, top() - before);
  summaryOf(item).focus({ preventScroll: true });
  if (item === opened) item.row.scrollIntoView({ block: "nearest" });
}

// The case that the address names, and what the reader should know of that choice.
function chosenCase(matching) {
  if (!view.case) return [null];
  const named = cases.filter((item) => item.title === view.case);
  if (!named.length) return [null, `This report has no case named ${quoted(view.case)}.`];
  const inThatRun = (item) => !view.on || item.run.name === view.on;
  const inThatSpec = (item) => !view.spec || !item.spec || item.spec === view.spec;
  const fitting = named.filter((item) => inThatRun(item) && inThatSpec(item));
  const inList = new Set(matching);
  const item = fitting.find((each) => inList.has(each)) ?? fitting[0] ?? named[0];
  const notices = [
    !fitting.length && "The open case has the name in the address, but is of another run or spec.",
    fitting.length > 1 && `${number(fitting.length)} cases have the name ${quoted(view.case)}. The first is open.`,
    !inList.has(item) && "The open case does not match the search or the filters.",
  ];
  return [item, ...notices.filter(Boolean)];
}

function openOnly(item) {
  if (opened) {
    opened.row.open = false;
    opened.row.lastChild.remove();
  }
  opened = item;
  if (opened) {
    opened.row.append(caseDetails(opened));
    opened.row.open = true;
  }
}

function drawListing(matching, addressNotices) {
  const [chosen, ...caseNotices] = chosenCase(matching);
  const notices = [...caseNotices, ...addressNotices].slice(0, 5);
  byId("notices").replaceChildren(...notices.map((notice) => element("p", "note", notice)));

  const items = matching.slice(0, rowCount());
  // A linked case may be the 50,000th, so it goes on top rather than bringing all before it.
  if (chosen && !items.includes(chosen)) items.unshift(chosen);
  if (items.length !== shown.length || items.some((item, at) => item !== shown[at])) {
    byId("cases").replaceChildren(...items.map(rowOf));
  }
  shown = items;
  if (chosen !== opened) openOnly(chosen);

  const left = matching.length - rowCount();
  byId("more").hidden = left <= 0 || rowCount() >= MOST_ROWS;
  byId("left").textContent = left > 0 ? `${number(left)} more match. A search or a filter narrows the list.` : "";
}

function showMore() {
  const before = new Set(shown);
  amend({ ...view, rows: Math.min(rowCount() + PAGE_SIZE, MOST_ROWS) });
  summaryOf(shown.find((item) => !before.has(item)) ?? shown[0]).focus();
}

// Brings the reader to what the address asks for.
function revealCases() {
  const item = opened ?? shown[0];
  if (byId("notices").hasChildNodes()) jumpTo(byId("listing"), byId("notices"));
  else jumpTo(opened?.row ?? byId("listing"), item ? summaryOf(item) : byId("found"));
}
