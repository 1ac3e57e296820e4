// Strings only ever become text nodes, so nothing from a spec or a driver is read as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function button(className, onClick, ...children) {
  const node = element("button", className, ...children);
  node.type = "button";
  node.addEventListener("click", onClick);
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
