// The address after "#" holds all that the reader has chosen: the view. Every control only asks for
// another address, and the page is drawn from that, so links, Back and Forward need no other state.
const PAGE_SIZE = 100;
const MOST_ROWS = 10_000;
// Browsers refuse a page that rewrites its address many times a second, as typing would.
const REWRITE_DELAY = 200;

let view = {};
let lateRewrite = null;
// By the key of a history entry, what had the focus when the reader left it.
const leftFrom = new Map();

// Why a part of an address cannot be followed, or nothing if it can.
function objection(key, value) {
  if (["search", "case", "on", "spec"].includes(key)) return "";
  if (Object.hasOwn(FILTERS, key)) {
    const { label, values } = FILTERS[key];
    return values.includes(value) ? "" : `This report has no case with ${label}: ${quoted(value)}, so that filter is off.`;
  }
  if (key === "matrix" && MATRIX_VIEWS[value]?.rows?.length) return "";
  if (key === "rows" && /^[1-9]\d*$/.test(value) && value <= MOST_ROWS) return "";
  return `The address has a part that this report cannot use: ${quoted(value ? `${key}=${value}` : key)}.`;
}

function readAddress(address) {
  const [read, notices] = [{}, new Set()];
  for (const [key, value] of new URLSearchParams(address.slice(1))) {
    const notice = objection(key, value);
    if (notice) notices.add(notice);
    else if (value) read[key] = value;
  }
  return [read, [...notices]];
}

const addressOf = (wanted) => `#${new URLSearchParams(Object.entries(wanted).filter(([, value]) => value))}`;
// In full, since an embedded page would resolve "#" against the address of the page around it.
const urlOf = (wanted) => new URL(addressOf(wanted), location.href).href;

function follow(address) {
  const [read, notices] = readAddress(address);
  view = read;
  draw(notices);
}

function finishRewrite() {
  if (!lateRewrite) return;
  cancelRewrite();
  history.replaceState(history.state, "", urlOf(view));
}

function cancelRewrite() {
  clearTimeout(lateRewrite);
  lateRewrite = null;
}

const newEntry = () => ({ key: Math.random() });

// Shows a view as a new step of the history.
function go(wanted) {
  finishRewrite();
  leftFrom.set(history.state?.key, document.activeElement);
  const address = addressOf(wanted);
  if (address !== (location.hash || "#")) history.pushState(newEntry(), "", urlOf(wanted));
  follow(address);
}

// Shows a view in place of the present step.
function amend(wanted) {
  follow(addressOf(wanted));
  lateRewrite ??= setTimeout(finishRewrite, REWRITE_DELAY);
}

// Makes `node` a link to a list of cases or to one case. The matrix stays as the reader has set it.
function linked(node, wanted) {
  node.setAttribute("href", addressOf(wanted));
  node.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go({ ...wanted, matrix: view.matrix });
    revealCases();
  });
  return node;
}

const link = (className, wanted, ...children) => linked(element("a", className, ...children), wanted);
const inRun = (run, wanted) => ({ run: severalRuns && run.name, ...wanted });

// After loading, Back, Forward, or an edit of the address.
function arrive() {
  cancelRewrite();
  const isNew = !history.state;
  if (isNew) history.replaceState(newEntry(), "");
  follow(location.hash);
  const left = leftFrom.get(history.state.key);
  // On an entry that it has seen, the browser puts the scroll position back.
  if (left?.isConnected && left !== document.body) left.focus({ preventScroll: true });
  else if (isNew && location.hash && location.hash !== addressOf({ matrix: view.matrix })) revealCases();
}
