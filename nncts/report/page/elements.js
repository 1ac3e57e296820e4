// Strings only ever become text nodes, so nothing from a spec, a driver or the address is markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function list(lines) {
  const node = element("ul", "");
  for (const line of lines) node.append(element("li", "", line));
  return node;
}

const byId = (id) => document.getElementById(id);
const number = new Intl.NumberFormat("en-US").format;
const rounded = (value) => String(Number(value.toPrecision(3)));
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
const listed = (words) => new Intl.ListFormat("en-GB").format(words);
const quoted = (text) => `“${text.length > 120 ? `${text.slice(0, 120)}…` : text}”`;

// A line that describes whichever part of a chart has the pointer or the focus.
function readout(chart, first, describe) {
  const line = element("p", "readout", describe(first));
  for (const type of ["pointerover", "focusin"]) {
    chart.addEventListener(type, ({ target }) => (line.textContent = describe(target) || line.textContent));
  }
  return line;
}
