// Proofreading: the tools, and the doubtful objects in turn.

import { figure, fillWhenSeen, threeViews } from "./closeup.js";
import { objectColour, PROPOSAL } from "./colours.js";
import { all, button, byId, chosen, counted, element, percent, show, write } from "./dom.js";
import { brackets, cross } from "./drawing.js";
import { scene, view } from "./scene.js";
import { askPatiently, latest } from "./server.js";
import { act, app, complain, entry, objectNoun, on } from "./store.js";
import { lookAt, recolour, refresh, useViewer } from "./viewer.js";

/** A voxel of the selected object, and its label and box once those are known. @type {{voxel: Triple, label: number, box?: Box} | null} */
let selected = null;
/** The clicks that the tool has had so far. @type {Triple[]} */
let clicks = [];
/** Where to start when the step opens. @type {Triple | null} */
let wanted = null;
/** Whether the most doubtful object is to be selected, once the objects are there. */
let awaitsObjects = true;
let place = "";
/** @type {Map<string, HTMLElement>} */
let tiles = new Map();

/** @param {Triple} voxel */
export function selectNext(voxel) {
  wanted = voxel;
}

/** @type {Mode} */
const mode = {
  hint: "Scroll through planes · Ctrl+scroll zooms · drag to move",
  brightness: 0.85,
  colour: (label) => (label === selected?.label ? PROPOSAL : objectColour(label)),
  async click(voxel, label) {
    const tool = chosen("tools");
    if (tool === "look") {
      if (label) select(voxel, label);
    } else if (tool === "delete" || tool === "add") {
      if ((await act(tool, { view: view(), voxel })) && tool === "add") select(voxel);
    } else if (!label && !(tool === "mend" && clicks.length)) {
      complain("Click inside an outline.");
    } else {
      clicks.push(voxel);
      if (clicks.length === 1) select(voxel, label);
      if (clicks.length === 2 && tool !== "mend") act(tool, { view: view(), voxels: clicks.splice(0) });
      renderTool();
    }
  },
  decorate(context, pane) {
    const [start, stop] = selected?.box?.[pane.axis] ?? [0, 0];
    const at = scene.cursor[pane.axis];
    if (selected?.box && at >= start && at < stop) brackets(context, pane.corners(selected.box));
    for (const voxel of clicks.slice(chosen("tools") === "mend" ? 1 : 0)) {
      context.globalAlpha = voxel[pane.axis] === scene.cursor[pane.axis] ? 1 : 0.35;
      cross(context, pane.middleOf(voxel), PROPOSAL);
    }
  },
};

/** @type {Page} */
export const proofread = {
  shows: ["work", "proofread"],
  enter() {
    place = "";
    app.objects = null;
    all("#tools input")[0].click();
  },
  render() {
    useViewer(mode);
    if (place !== `${app.place}`) {
      place = `${app.place}`;
      clicks = [];
      awaitsObjects = !wanted;
      tiles = new Map();
      byId("doubtful").replaceChildren();
      select(wanted);
      if (wanted) lookAt(wanted);
      wanted = null;
    }
    show("mend-tool", app.state.lesson?.kind === "cells");
    write("corrections", counted(app.state.lesson?.corrections ?? 0, "correction"));
    renderTool();
  },
};

function renderTool() {
  const [tool, noun] = [chosen("tools"), objectNoun(1)];
  /** @type {Record<string, string[]>} */
  const instructions = {
    look: [`Go through the doubtful ${objectNoun(2)} below, or click any ${noun} in the viewer.`],
    delete: [`Click a false ${noun} to delete it.`],
    add: [`Click the middle of a ${noun} that was missed.`],
    split: ["Click the middle of one part.", "Now click the middle of the other part. Esc cancels."],
    merge: ["Click one of the two pieces.", "Now click the other piece. Esc cancels."],
    mend: ["Click the cell to mend.", "Click a few points on its true boundary, in any view. Esc cancels."],
  };
  write("instruction", instructions[tool][Math.min(clicks.length, 1)]);
  show("mend", tool === "mend" && clicks.length > 1);
  byId("panes").classList.toggle("tool", tool !== "look");
  refresh();
}

/** @param {Triple | null} voxel */
function select(voxel, label = 0) {
  selected = voxel && { voxel, label };
  showSelected();
}

const showSelected = latest(async () => {
  const asked = selected;
  const isCurrent = () => asked === selected && app.step === "proofread";
  /** @type {CloseUp | null} */
  const closeUp = asked && (await askPatiently("close-up", { view: view(), voxel: asked.voxel }, isCurrent));
  if (!isCurrent()) return;
  selected = asked && closeUp && { voxel: asked.voxel, label: closeUp.label ?? 0, box: closeUp.box };
  const noun = objectNoun(1);
  const number = scene.corner && noun === "nucleus" ? "" : ` ${closeUp?.label}`;
  write("selected-name", closeUp ? noun[0].toUpperCase() + noun.slice(1) + number : `No ${noun} is selected`);
  write("selected-score", typeof closeUp?.score === "number" ? `${percent(closeUp.score)} sure` : "");
  byId("selected").replaceChildren(...(closeUp ? threeViews(closeUp, entry()) : []));
  button("keep").disabled = button("remove").disabled = !closeUp;
  markCurrent();
  recolour();
});

function markCurrent() {
  for (const tile of tiles.values()) {
    tile.ariaCurrent = tile.dataset.label === `${selected?.label}` ? "true" : null;
    if (tile.ariaCurrent) tile.scrollIntoView({ block: "nearest" });
  }
}

/** @param {Found | undefined} found */
function goTo(found) {
  select(found?.voxel ?? null, found?.label);
  if (found) lookAt(found.voxel);
}

/** The doubtful object after the selected one. */
function following() {
  const doubtful = app.objects?.doubtful ?? [];
  const at = doubtful.findIndex(({ label }) => label === selected?.label);
  return doubtful[at + 1] ?? (at > 0 ? doubtful[0] : undefined);
}

/** @param {"keep" | "delete"} action */
async function decide(action) {
  if (!selected || app.pending) return;
  const next = following();
  if (await act(action, { view: view(), voxel: selected.voxel })) goTo(next);
}

/** @param {Found} found */
function tile(found) {
  const [of, sure] = [entry(), percent(found.score)];
  const made = element(
    "button",
    { type: "button", ariaLabel: `${objectNoun(1)} ${found.label}, ${sure} sure` },
    element("figure"),
  );
  made.dataset.label = `${found.label}`;
  made.onclick = () => goTo(found);
  fillWhenSeen(made, view(), found.voxel, ({ views }) => [figure(views[0], of, sure)]);
  return made;
}

on("objects", () => {
  if (app.step !== "proofread" || !app.objects) return;
  const { doubtful } = app.objects;
  const before = tiles;
  tiles = new Map(
    doubtful.map((found) => [found.key + found.label, before.get(found.key + found.label) ?? tile(found)]),
  );
  byId("doubtful").replaceChildren(...tiles.values());
  write("doubtful-title", doubtful.length ? "Most doubtful first" : "None is left to check in this stack");
  button("next-doubtful").disabled = !doubtful.length;
  if (awaitsObjects) goTo(doubtful[0]);
  else showSelected();
  awaitsObjects = false;
});

function cancel() {
  clicks = [];
  if (app.step === "proofread") renderTool();
}

for (const tool of all("#tools input")) tool.onchange = cancel;
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") cancel();
});
button("keep").onclick = () => decide("keep");
button("remove").onclick = () => decide("delete");
button("next-doubtful").onclick = () => goTo(following() ?? app.objects?.doubtful[0]);
button("mend").onclick = async () => {
  const [voxel, ...points] = clicks;
  if (!app.pending && (await act("mend", { view: view(), voxel, points }))) cancel();
};
