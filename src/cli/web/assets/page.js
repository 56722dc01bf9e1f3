// The keyboard's shortcuts, and the parts of a page that come later. All else works without this script.

const POLL_MILLISECONDS = 400;

/**
 * Moves the focus to the next or the previous row of the page's list.
 * @param {number} step
 * @returns {void}
 */
function moveFocus(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  let at = rows.findIndex((row) => row === document.activeElement);
  if (at < 0) {
    at = rows.findIndex((row) => row.hasAttribute("aria-current"));
  }
  const next = rows[at < 0 ? 0 : at + step];
  if (next instanceof HTMLElement) {
    next.focus();
  }
}

/**
 * @param {KeyboardEvent} event
 * @returns {void}
 */
function onKey(event) {
  if (event.target instanceof HTMLElement && event.target.matches("input, select")) {
    if (event.key === "Escape") {
      event.target.blur();
    }
    return;
  }
  // Many keyboards need AltGr or Option for a bracket.
  const isBracket = event.key === "[" || event.key === "]";
  if (event.metaKey || ((event.ctrlKey || event.altKey) && !isBracket)) {
    return;
  }
  if (event.key === "j" || event.key === "k") {
    moveFocus(event.key === "j" ? 1 : -1);
    return;
  }
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (target instanceof HTMLInputElement) {
    event.preventDefault();
    target.select();
  } else if (target instanceof HTMLElement) {
    target.click();
  }
}

/**
 * Replaces each `data-part` with its like from the page that `data-load` names, for as long as there is one.
 * If that page has no such part, the work is done, and this page is loaded again.
 * @returns {Promise<void>}
 */
async function loadParts() {
  const waiting = document.querySelector("[data-load]");
  if (!(waiting instanceof HTMLElement) || !waiting.dataset.load) {
    return;
  }
  const response = await fetch(waiting.dataset.load).catch(() => undefined);
  if (!response) {
    waiting.textContent = "snapkeep ui has stopped. A restore that it had not finished is rolled back.";
    document.querySelector(".while-running")?.remove();
    return;
  }
  const fetched = new DOMParser().parseFromString(await response.text(), "text/html");
  const parts = fetched.querySelectorAll("[data-part]");
  if (!response.ok) {
    waiting.replaceWith(...fetched.querySelectorAll(".notice"));
  } else if (parts.length === 0) {
    location.reload();
  } else {
    for (const part of parts) {
      document.getElementById(part.id)?.replaceWith(part);
    }
    setTimeout(loadParts, POLL_MILLISECONDS);
  }
}

document.addEventListener("keydown", onKey);
// A hit in a tool's output is in a part that is folded.
for (const folded of document.getElementById(location.hash.slice(1))?.querySelectorAll("details") ?? []) {
  folded.open = true;
}
await loadParts();

export {};
