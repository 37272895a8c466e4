// Teaching cells: which clusters of edges lie on the boundary.

import { clusterColour, WHITE } from "./colours.js";
import {
  all,
  button,
  byId,
  chosen,
  clamp,
  counted,
  element,
  input,
  percent,
  same,
  show,
  write,
} from "./dom.js";
import { cross } from "./drawing.js";
import { redoLabel } from "./gallery.js";
import { scene, spacing, view } from "./scene.js";
import { ask, latest } from "./server.js";
import { act, app, go, visit } from "./store.js";
import { lookAt, refresh, useViewer } from "./viewer.js";

const sample = () => /** @type {NonNullable<Lesson["cells"]>} */ (app.state.lesson?.cells);
const inSample = () => same(sample().view, app.place);
const boxes = () => [...byId("clusters").querySelectorAll("input")];

/** Four numbers for each edge: z, y, x and its cluster. */
let edges = { key: "", points: new Float32Array() };
/** The sample whose clusters are listed. */
let listed = { key: "", view: [-1, -1] };
/** @type {number | null} */
let pointedAt = null;

/** @param {Triple} voxel */
function nearestSeed(voxel) {
  const steps = spacing();
  const distances = sample().seeds.map((seed) =>
    Math.hypot(...seed.map((at, axis) => (at - voxel[axis]) * steps[axis])),
  );
  return distances.reduce((best, distance, index) => (distance < distances[best] ? index : best), 0);
}

/** @type {Mode} */
const mode = {
  hint: "Click to move the views · scroll through planes · Ctrl+scroll zooms",
  brightness: 0.5,
  colour: () => WHITE,
  preview: inSample,
  edgeMap: () =>
    input("edge-map").checked && inSample() && app.objects?.count ? nearestSeed(scene.cursor) : null,
  click(voxel) {
    const tool = chosen("seed-tools");
    if (tool !== "look" && inSample() && !app.pending) act(tool, { voxel });
  },
  decorate(context, pane) {
    if (!inSample() || !input("outlines").checked) return;
    const plane = scene.cursor[pane.axis];
    if (mode.edgeMap?.() === null && edges.key === sample().key) drawEdges(context, pane, plane);
    for (const seed of sample().seeds) {
      const away = Math.abs(seed[pane.axis] - plane) * spacing()[pane.axis];
      context.globalAlpha = away < 6 * spacing()[2] + spacing()[pane.axis] ? 1 : 0.35;
      if (context.globalAlpha === 1 || chosen("seed-tools") !== "look")
        cross(context, pane.middleOf(seed), WHITE);
    }
  },
};

/** @param {CanvasRenderingContext2D} context @param {import("./pane.js").Pane} pane @param {number} plane */
function drawEdges(context, pane, plane) {
  const { points } = edges;
  const ticked = boxes().map(({ checked }) => checked);
  const [[left, top], [right, down]] = [pane.middleOf([0, 0, 0]), pane.zoom];
  const reach = Math.max(0.5, (0.8 * spacing()[2]) / spacing()[pane.axis]);
  // Dots that are larger than their voxels would bury the image.
  const small = clamp(1.2 * Math.min(right, down), 1.5, 2.6);
  const dots = ticked.map(() => new Path2D());
  for (let at = 0; at < points.length; at += 4) {
    if (Math.abs(points[at + pane.axis] - plane) > reach) continue;
    const cluster = points[at + 3];
    const size = cluster === pointedAt || ticked[cluster] ? 1.4 * small : small;
    dots[cluster]?.rect(
      left + points[at + pane.across] * right - size / 2,
      top + points[at + pane.down] * down - size / 2,
      size,
      size,
    );
  }
  dots.forEach((path, cluster) => {
    if (pointedAt !== null && pointedAt !== cluster) return;
    context.globalAlpha = ticked[cluster] || pointedAt === cluster ? 1 : 0.7;
    context.fillStyle = clusterColour(cluster);
    context.fill(path);
  });
}

const loadEdges = latest(async () => {
  const key = app.state.lesson?.cells?.key;
  if (!key || key === edges.key) return;
  edges = { key, points: new Float32Array(await ask("edge-points")) };
  refresh();
});

/** @type {Page} */
export const cells = {
  shows: ["work", "cells"],
  enter() {
    listed = { key: "", view: [-1, -1] };
  },
  render() {
    const { key, view: place, clusters, seeds } = sample();
    const before = listed;
    listed = { key, view: place };
    if (key !== before.key) {
      pointedAt = null;
      const total = clusters.reduce((sum, { points }) => sum + points, 0);
      byId("clusters").replaceChildren(...clusters.map((cluster, index) => row(cluster, index, total)));
      visit(place);
    }
    // Ticks that are still on their way to the server stay as the user set them.
    if (app.pending < 2 || key !== before.key) showChoice();
    useViewer(mode);
    if (!same(place, before.view)) lookAt(seeds[nearestSeed(scene.cursor)]);
    loadEdges();
    show("no-edges", inSample() && !clusters.some((each) => each.chosen));
    show("elsewhere", !inSample());
    byId("seed-tools", HTMLFieldSetElement).disabled = !inSample();
    show("edge-map-row", app.state.lesson?.method === "flow");
    write("seed-count", `${counted(seeds.length, "seed")} in the sample`);
    write("cells-next", app.state.lesson?.marks ? `${redoLabel()} →` : "See all cells →");
    showTool();
  },
};

function showChoice() {
  boxes().forEach((box, index) => {
    box.checked = sample().clusters[index].chosen;
  });
}

function showTool() {
  byId("panes").classList.toggle("tool", chosen("seed-tools") !== "look");
  refresh();
}

/** @param {Cluster} cluster @param {number} index @param {number} total */
function row({ profile, points, suggested }, index, total) {
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = clusterColour(index);
  const box = element("input", { type: "checkbox", ariaLabel: `Edge cluster ${index + 1}` });
  box.onchange = async () => {
    const clusters = boxes().flatMap(({ checked }, each) => (checked ? [each] : []));
    if (!(await act("choose", { clusters }))) showChoice();
  };
  const name = element(
    "span",
    {},
    `Edge ${index + 1} `,
    element("span", { className: "faint small" }, percent(points / total)),
  );
  const note = element("span", { className: "faint small" }, suggested ? "suggested" : "");
  const label = element("label", {}, box, swatch, name, curve(profile, clusterColour(index)), note);
  // Not on entering: a pointer that rests where the list appears would hide all the other edges.
  label.onpointermove = label.onpointerleave = ({ type }) => {
    const before = pointedAt;
    pointedAt = type === "pointermove" ? index : null;
    if (pointedAt !== before) refresh();
  };
  return label;
}

/** @param {number[]} profile @param {string} colour */
function curve(profile, colour) {
  /** @type {(tag: string, attributes: Record<string, string>) => SVGElement} */
  const shape = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const points = profile.map((value, at) => `${(100 * at) / (profile.length - 1)},${-12 * value}`).join(" ");
  const picture = shape("svg", { viewBox: "-2 -14 104 28", role: "img", "aria-label": "Mean profile" });
  picture.append(
    shape("path", { d: "M0 0H100", stroke: "#ffffff40" }),
    shape("polyline", {
      points,
      fill: "none",
      stroke: colour,
      "stroke-width": "2",
      "stroke-linejoin": "round",
    }),
  );
  return picture;
}

for (const tool of all("#seed-tools input")) tool.onchange = showTool;
input("edge-map").onchange = refresh;
button("show-sample").onclick = () => visit(sample().view);
button("take-sample").onclick = () => act("sample", { view: view() });
button("cells-next").onclick = async () => {
  if (!app.state.lesson?.marks || (await act("redo_marked", { view: app.place }))) go("gallery");
};
