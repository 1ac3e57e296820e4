// Puts the page together, and draws the parts that depend on the address.
const pageTitle = document.title;

function draw(notices) {
  const found = selection(view);
  drawMatrix();
  drawControls(found);
  drawListing(found.matching, notices);
  // The browser's list of history entries shows it.
  const chosen = opened ? [opened.title] : [view.search, ...activeFilters(view).map((key) => view[key])];
  document.title = [...chosen.filter(Boolean), pageTitle].join(" · ");
}

function setUpJumps() {
  for (const button of byId("jumps").children) {
    const section = byId(button.value);
    button.hidden = section.hidden;
    button.addEventListener("click", () => jumpTo(section, section.querySelector("a, :checked, [type=search]")));
  }
}

byId("plain").remove();
byId("report").hidden = false;
showSummary();
showModels();
setUpMatrix();
setUpControls();
setUpJumps();
byId("more").addEventListener("click", showMore);
addEventListener("popstate", arrive);
arrive();
