// Makes many cells one stop for Tab, and moves among them with the arrow keys, Home and End.
// `rows` may have gaps, which the keys step over.
function arrowKeys(container, rows, first) {
  const places = new Map();
  rows.forEach((row, y) => row.forEach((cell, x) => cell && places.set(cell, [y, x])));
  for (const cell of places.keys()) cell.tabIndex = cell === first ? 0 : -1;
  let stop = first;

  // Where a key may lead, the nearest first.
  function candidates({ key, ctrlKey }, [y, x]) {
    const line = ctrlKey ? rows.flat() : rows[y];
    const column = rows.map((row) => row[x]);
    return {
      ArrowLeft: rows[y].slice(0, x).reverse(),
      ArrowRight: rows[y].slice(x + 1),
      ArrowUp: column.slice(0, y).reverse(),
      ArrowDown: column.slice(y + 1),
      Home: line,
      End: [...line].reverse(),
    }[key];
  }

  container.addEventListener("keydown", (event) => {
    // Alt or Command with an arrow is Back or Forward.
    if (event.altKey || event.metaKey || !places.has(event.target)) return;
    const cells = candidates(event, places.get(event.target));
    if (!cells) return;
    event.preventDefault();
    cells.find((cell) => cell?.getClientRects().length)?.focus({ preventScroll: true });
    document.activeElement.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  container.addEventListener("focusin", ({ target }) => {
    if (!places.has(target)) return;
    stop.tabIndex = -1;
    stop = target;
    stop.tabIndex = 0;
  });
}

// Scrolls a section to the top, and puts the focus on something in it.
function jumpTo(section, target) {
  section.scrollIntoView();
  target.focus({ preventScroll: true });
  target.scrollIntoView({ block: "nearest" });
}
