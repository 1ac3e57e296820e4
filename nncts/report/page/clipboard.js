// A page from plain http has no `navigator.clipboard`, and a frame may be refused it.
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const focused = document.activeElement;
    const field = element("textarea", "unseen", text);
    document.body.append(field);
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    focused.focus({ preventScroll: true });
    return copied;
  }
}

// A button for each of `texts`, by its label, and a line that says what came of the last click.
function copyButtons(texts) {
  const status = withAttributes(element("span", "muted"), { role: "status" });
  const buttons = Object.entries(texts).map(([what, text]) => {
    const node = text && element("button", "control", `Copy ${what}`);
    node?.addEventListener("click", async () => {
      status.textContent = (await copy(text)) ? `Copied the ${what}.` : `The browser refused to copy: ${text}`;
    });
    return node;
  });
  return element("p", "actions", ...buttons, status);
}
