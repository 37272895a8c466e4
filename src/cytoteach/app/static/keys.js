// The keyboard. A control with `data-key` shows its key, and is pressed by it while it is in sight.

import { all, button } from "./dom.js";
import { viewerKey } from "./viewer.js";

/** @param {KeyboardEvent} event @returns {boolean} Whether the key was used. */
function press({ key, ctrlKey, metaKey, altKey, shiftKey, repeat, target }) {
  const focused = target instanceof HTMLElement ? target : document.body;
  if (altKey || focused.closest("dialog, select, input:not([type])")) return false;
  const name = key.length === 1 ? key.toLowerCase() : key;
  if (ctrlKey || metaKey) {
    if (name !== "z" && name !== "y") return false;
    button(name === "y" || shiftKey ? "redo" : "undo").click();
    return true;
  }
  if (/^( |Enter)$/.test(name) && focused.matches("button, a, summary, [type=checkbox]")) return false;
  if (name.startsWith("Arrow") && focused.matches("input")) return false;
  if (viewerKey(name)) return true;
  const label = (name === " " ? "space" : name).toLowerCase();
  const control = all("[data-key]").find(
    (each) => each.dataset.key?.toLowerCase() === label && each.checkVisibility(),
  );
  // A key that is held down would answer for proposals that nobody saw.
  if (!repeat) control?.click();
  if (control?.contains(document.activeElement) && !control.contains(focused)) blur();
  return Boolean(control);
}

document.addEventListener("keydown", (event) => {
  if (press(event)) event.preventDefault();
});

// A control that kept the focus after a click would take Space and the arrows for itself.
document.addEventListener("click", ({ detail }) => {
  if (detail) blur();
});

function blur() {
  const focused = document.activeElement;
  if (focused instanceof HTMLElement && focused.matches("button, summary, input[type]")) focused.blur();
}

for (const control of all("[data-key]")) control.ariaKeyShortcuts = control.dataset.key ?? null;
