// Three linked sections and the 3D view, with their toolbar.

import { openChannels } from "./channels.js";
import { byId, clamp, counted, element, input, percent, same, show, triple, write } from "./dom.js";
import { onPointer } from "./gestures.js";
import { Pane } from "./pane.js";
import { followCursor, guessedSteps, region, scene, spacing, view } from "./scene.js";
import { askPatiently, Refusal } from "./server.js";
import { Solid } from "./solid.js";
import { app, entry, objectNoun, on, tell, visit } from "./store.js";

const panes = [new Pane(0), new Pane(1), new Pane(2)];
const solid = new Solid(lookAt);
const picker = byId("scene", HTMLSelectElement);

/** What the viewer was last set up for. */
const opened = {
  entry: /** @type {Entry | null} */ (null),
  place: "",
  lesson: "",
  catalogue: /** @type {Catalogue | null} */ (null),
};
let fitted = true;
let frame = 0;
let search = 0;
let solidTimer = 0;

/** Shows the viewer for a step, or stops it. Call it whenever the lesson or the place may have changed. @param {Mode | null} mode */
export function useViewer(mode) {
  scene.mode = mode;
  search += 1;
  if (!mode) return;
  write("viewer-hint", mode.hint);
  const lesson = JSON.stringify([
    app.state.file.path,
    app.state.lesson?.channel,
    app.state.lesson?.unsuited,
    app.state.calibrations,
  ]);
  if (opened.catalogue !== app.catalogue || opened.lesson !== lesson) listScenes();
  if (opened.place !== `${app.place}` || opened.entry !== entry()) {
    app.objects = null;
  }
  if (!app.objects) solid.load();
  if (opened.entry !== entry() || opened.lesson !== lesson) {
    scene.cursor = triple((axis) => entry().shape[axis] >> 1);
    scene.corner = null;
    followCursor();
    fitted ||= !same(opened.entry?.shape, entry().shape);
    openChannels(same(opened.entry?.channels, entry().channels) && opened.lesson === lesson);
  }
  Object.assign(opened, { entry: entry(), place: `${app.place}`, lesson, catalogue: app.catalogue });
  picker.selectedIndex = app.place[0];
  Object.assign(input("time"), { max: entry().times - 1, value: app.place[1] });
  write("time-now", `${app.place[1]}`);
  show("time-row", entry().times > 1);
  layOut();
  findObjects();
}

function listScenes() {
  const unsuited = new Set(app.state.lesson?.unsuited);
  const options = app.catalogue.entries.map(({ name }, index) => {
    const disabled = unsuited.has(index);
    return element("option", { disabled }, disabled ? `${name} (lacks the taught channel)` : name);
  });
  picker.replaceChildren(...options);
}

/** Moves the three sections to a voxel, and brings it into sight. @param {Triple} voxel */
export function lookAt(voxel) {
  moveCursor(voxel);
  for (const pane of panes) {
    const [x, y] = pane.middleOf(scene.cursor);
    if (x < 0 || x > pane.canvas.clientWidth) scene.centre[pane.across] = scene.cursor[pane.across];
    if (y < 0 || y > pane.canvas.clientHeight) scene.centre[pane.down] = scene.cursor[pane.down];
  }
  refresh();
}

export function refresh() {
  if (!scene.mode) return;
  for (const pane of panes) pane.load();
  for (const pane of panes) pane.point();
  // Many things ask for this in a row, and one drawing serves them all.
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => {
    for (const pane of scene.mode ? panes : []) pane.draw();
  });
}

/** After the colours of objects have changed. */
export function recolour() {
  refresh();
  if (scene.mode) solid.draw();
}

/** The viewer's keys. True if `key` is one. @param {string} key */
export function viewerKey(key) {
  /** @type {Record<string, () => void>} */
  const actions = {
    ArrowUp: () => step(0, -1),
    ArrowDown: () => step(0, 1),
    "+": () => zoom(1.4),
    "=": () => zoom(1.4),
    "-": () => zoom(1 / 1.4),
    o: () => input("outlines").click(),
  };
  if (scene.mode) actions[key]?.();
  return Boolean(scene.mode && actions[key]);
}

/** @param {Triple} voxel */
function moveCursor(voxel) {
  scene.cursor = triple((axis) => clamp(Math.floor(voxel[axis]), 0, entry().shape[axis] - 1));
  if (!followCursor()) return;
  layOut();
  findObjects();
}

/** @param {Axis} axis @param {number} planes */
async function step(axis, planes) {
  moveCursor(triple((each) => scene.cursor[each] + (each === axis ? planes : 0)));
  // The guides move with the new slice. A frame painted for them alone would hold it up.
  await Promise.all(panes.map((pane) => pane.load()));
  for (const pane of scene.mode ? panes : []) pane.point();
}

/** @param {number} factor @param {Triple} [about] The point that stays in its place. */
function zoom(factor, about = triple((axis) => scene.cursor[axis] + 0.5)) {
  const steps = spacing();
  const widest = Math.max(...entry().shape.map((side, axis) => side * steps[axis]));
  const scale = clamp(scene.scale * factor, Math.min(300 / widest, scene.scale), 60 / steps[2]);
  scene.centre = triple((axis) => about[axis] + ((scene.centre[axis] - about[axis]) * scene.scale) / scale);
  scene.scale = scale;
  // Zooming out ends on the whole stack, wherever it began.
  const [{ canvas: xy }, { canvas: xz }] = panes;
  const room = [xz.clientHeight, xy.clientHeight, xy.clientWidth];
  for (const [axis, side] of factor < 1 ? entry().shape.entries() : []) {
    const half = Math.min(room[axis] / (steps[axis] * scale), side) / 2;
    scene.centre[axis] = clamp(scene.centre[axis], half, side - half);
  }
  fitted = false;
  refresh();
}

/** Shares the room between the panes, and fits the stack into them unless the user has zoomed. */
function layOut() {
  if (!scene.mode) return;
  const [bounds, steps] = [region(), spacing()];
  const [depth, height, width] = bounds.map(([start, stop], axis) => (stop - start) * steps[axis]);
  const grid = byId("panes");
  const scale = Math.min(grid.clientWidth / (width + depth), grid.clientHeight / (height + depth));
  /** @type {(room: number, main: number) => string} */
  const ratio = (room, main) =>
    `${clamp((main * scale) / Math.max(room - main * scale, 1), Math.min(main / depth, 1.4), 2.5)}fr`;
  grid.style.setProperty("--columns", ratio(grid.clientWidth, width));
  grid.style.setProperty("--rows", ratio(grid.clientHeight, height));
  if (fitted) {
    const [{ canvas: xy }, { canvas: xz }, { canvas: yz }] = panes;
    const scales = [
      xy.clientWidth / width,
      xy.clientHeight / height,
      xz.clientHeight / depth,
      yz.clientWidth / depth,
    ];
    scene.scale = Math.min(...scales) * (scene.corner ? 0.9 : 0.99) || 1;
    scene.centre = triple((axis) => (bounds[axis][0] + bounds[axis][1]) / 2);
  }
  refresh();
}

async function findObjects() {
  const mine = ++search;
  const preview = scene.mode?.preview?.() ?? false;
  byId("found").ariaBusy = "true";
  /** @param {number | null} share */
  const stillWanted = (share) => {
    if (mine === search && (share !== null || !app.objects)) {
      write("found", `Finding ${objectNoun(2)}… ${share ? percent(share) : ""}`);
    }
    return mine === search;
  };
  // While the time slider is dragged, no stack is searched.
  if (!app.objects && stillWanted(null)) await new Promise((resolve) => setTimeout(resolve, 80));
  /** @type {Objects | null} */
  let objects = null;
  try {
    objects = await askPatiently("objects", { view: view(), preview }, stillWanted);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (mine === search) write("found", error.message);
  }
  if (mine === search) byId("found").ariaBusy = "false";
  if (!objects) return;
  const isFirst = !app.objects;
  app.objects = objects;
  const inRegion = scene.corner && app.state.lesson?.kind === "nuclei";
  write(
    "found",
    counted(objects.count, objectNoun(1), objectNoun(2)) +
      (inRegion ? " in and around the dashed frame" : ""),
  );
  if (objects.z_step && !guessedSteps.has(entry())) {
    guessedSteps.set(entry(), objects.z_step);
    tell("display");
  }
  layOut();
  tell("objects");
  // Meshes wait for a pause, so that they never hold up the next answer.
  clearTimeout(solidTimer);
  solidTimer = setTimeout(solid.load, isFirst ? 0 : 900);
}

for (const pane of panes) {
  const { canvas, slider, axis } = pane;
  onPointer(canvas, {
    click(x, y) {
      const point = pane.toStack(x, y);
      if (point.some((at, each) => at < 0 || at >= entry().shape[each])) return;
      moveCursor(point);
      refresh();
      scene.mode?.click([...scene.cursor], pane.labelAt(scene.cursor));
    },
    drag(right, down) {
      const { shape } = entry();
      scene.centre[pane.across] = clamp(
        scene.centre[pane.across] - right / pane.zoom[0],
        0,
        shape[pane.across],
      );
      scene.centre[pane.down] = clamp(scene.centre[pane.down] - down / pane.zoom[1], 0, shape[pane.down]);
      fitted = false;
      refresh();
    },
  });
  let turned = 0;
  canvas.onwheel = (event) => {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) {
      zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 130), pane.toStack(event.offsetX, event.offsetY));
      return;
    }
    // A mouse sends one large step, and a touchpad many small ones.
    turned += event.deltaMode ? 100 * event.deltaY : event.deltaY;
    if (Math.abs(turned) < 25) return;
    step(axis, Math.sign(turned));
    turned = 0;
  };
  slider.oninput = () => step(axis, slider.valueAsNumber - scene.cursor[axis]);
}

picker.onchange = () => {
  const index = picker.selectedIndex;
  visit([index, Math.min(app.place[1], app.catalogue.entries[index].times - 1)]);
  picker.blur();
};
input("time").oninput = () => visit([app.place[0], input("time").valueAsNumber]);
input("outlines").onchange = () => tell("display");
byId("zoom-in").onclick = () => zoom(1.4);
byId("zoom-out").onclick = () => zoom(1 / 1.4);
byId("zoom-fit").onclick = () => {
  fitted = true;
  layOut();
};
document.addEventListener("pointerdown", ({ target }) => {
  if (target instanceof Node && !byId("display").contains(target)) byId("display").removeAttribute("open");
});
new ResizeObserver(() => {
  layOut();
  recolour();
}).observe(byId("panes"));
on("display", refresh);
