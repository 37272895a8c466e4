// Shows the step that the user is on, and keeps the page in touch with the server.

import "./keys.js";
import { cells } from "./cells.js";
import { all, button, byId, progress, same, show, write } from "./dom.js";
import { gallery } from "./gallery.js";
import { nuclei } from "./nuclei.js";
import { proofread } from "./proofread.js";
import { run } from "./run.js";
import { ask, Refusal, Silence } from "./server.js";
import { start, trouble, welcome } from "./start.js";
import { act, adopt, app, complain, go, on, tell } from "./store.js";
import { useViewer } from "./viewer.js";

/** @type {Page | null} */
let page = null;

function currentPage() {
  const { phase, lesson } = app.state;
  if (phase === "trouble") return trouble;
  if (!lesson || app.step === "start") return app.catalogue.entries.length ? start : welcome;
  if (lesson.kind === "cells") return { teach: cells, gallery, proofread, run }[app.step];
  return { teach: nuclei, gallery: nuclei, proofread, run }[app.step];
}

function render() {
  const next = currentPage();
  if (next !== page) {
    for (const id of page?.shows ?? []) show(id, false);
    for (const id of next.shows) show(id, true);
    byId("panes").classList.remove("tool");
    useViewer(null);
    page = next;
    page.enter?.();
  }
  const { lesson, file } = app.state;
  for (const tab of all("#steps button")) {
    tab.ariaCurrent = tab.dataset.step === app.step ? "step" : null;
    tab.toggleAttribute("disabled", !lesson && tab.dataset.step !== "start");
    tab.hidden = tab.dataset.step === "gallery" && lesson?.kind !== "cells";
  }
  button("undo").disabled = !lesson?.can_undo;
  button("redo").disabled = !lesson?.can_redo;
  byId("saved").title = file.path;
  write("saved", lesson ? `Saved in ${file.name}` : "");
  next.render();
}

let timer = 0;
let isLost = false;

/** Learns of long work, of the run, and of what other tabs have done. */
async function feelPulse() {
  try {
    /** @type {Pulse} */
    const { revision, work, run: status } = await ask("pulse");
    if (isLost) show("alert", false);
    isLost = false;
    show("busy", work && (app.pending || app.state.phase === "opening"));
    write("busy-label", `${work?.label ?? ""}…`);
    progress("busy-share", work?.share ?? null);
    if (!same(status, app.run)) {
      app.run = status;
      tell("run");
    }
    if (revision !== app.state.revision && !app.pending) await adopt(await ask("state"));
  } catch (error) {
    isLost = error instanceof Silence;
    if (error instanceof Refusal) complain(error.message, true);
    else reportError(error);
  }
  const isActive = app.pending || app.state.phase === "opening" || app.run?.phase === "running";
  schedulePulse(isActive && !isLost ? 150 : 1500);
}

/** @param {number} milliseconds */
function schedulePulse(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(feelPulse, milliseconds);
}

on("state", render);
on("step", render);
on("place", render);
on("pending", () => {
  if (!app.pending) show("busy", false);
  schedulePulse(app.step === "run" ? 0 : 250);
});
for (const each of all("[data-step], [data-go]")) {
  each.onclick = () => go(/** @type {Step} */ (each.dataset.step ?? each.dataset.go));
}
button("undo").onclick = () => act("undo");
button("redo").onclick = () => act("redo");
window.addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  complain(event.reason.message, event.reason instanceof Silence);
});
feelPulse();
