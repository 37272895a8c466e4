// One of the three sections. It fetches only what it shows, no finer than the screen.

import { layers } from "./channels.js";
import { WHITE } from "./colours.js";
import { byId, clamp, element, input, triple } from "./dom.js";
import { AXES, blended, cleared, length, NAMES, outlines, scaleBar, stroke } from "./drawing.js";
import { region, scene, spacing, unit, view } from "./scene.js";
import { ask, latest } from "./server.js";
import { app, entry } from "./store.js";

const WHOLE_PLANE_PIXELS = 600_000;
const TILE = 64;

export class Pane {
  /** @type {{key: string, entry: Entry, spans: Span[], image: OffscreenCanvas, labels: Uint32Array, paths: import("./drawing.js").Outlines} | null} */
  #picture = null;
  /** @type {{key: string, entry: Entry, bytes: Promise<ArrayBuffer | null>} | null} */
  #ahead = null;
  #caption = element("span");
  #guides = element("div", { className: "guides" });

  /** @param {Axis} axis */
  constructor(axis) {
    this.axis = axis;
    this.down = AXES[axis][0];
    this.across = AXES[axis][1];
    this.canvas = element("canvas", { role: "img", ariaLabel: `${NAMES[axis]} view` });
    this.slider = element("input", { type: "range", ariaLabel: `${"zyx"[axis]} plane` });
    const caption = element("figcaption", {}, element("b", {}, NAMES[axis]), " ", this.#caption);
    byId(`pane-${axis}`).append(this.canvas, this.#guides, caption, this.slider);
    this.load = latest(() => this.#load());
  }

  /** CSS pixels to a voxel, to the right and down. */
  get zoom() {
    const steps = spacing();
    return [steps[this.across] * scene.scale, steps[this.down] * scene.scale];
  }

  /** Where a point lies on the canvas. Voxel i reaches from i to i + 1. @param {number[]} point */
  toScreen(point) {
    const [right, down] = this.zoom;
    return [
      this.canvas.clientWidth / 2 + (point[this.across] - scene.centre[this.across]) * right,
      this.canvas.clientHeight / 2 + (point[this.down] - scene.centre[this.down]) * down,
    ];
  }

  /** Where the middle of a voxel lies on the canvas. @param {number[]} voxel */
  middleOf(voxel) {
    return this.toScreen(voxel.map((at) => at + 0.5));
  }

  /** Where the first and the last corner of a box lie on the canvas. @param {Box} box */
  corners(box) {
    return [0, 1].map((end) => this.toScreen(box.map((side) => side[end])));
  }

  /** The point of this section under a place on the canvas. @param {number} x @param {number} y */
  toStack(x, y) {
    const [right, down] = this.zoom;
    const point = triple((axis) => scene.cursor[axis]);
    point[this.across] = scene.centre[this.across] + (x - this.canvas.clientWidth / 2) / right;
    point[this.down] = scene.centre[this.down] + (y - this.canvas.clientHeight / 2) / down;
    return point;
  }

  /** The label that is shown at a voxel of this section. @param {Triple} voxel */
  labelAt(voxel) {
    if (!this.#picture) return 0;
    const { spans, labels } = this.#picture;
    const [row, column] = [this.down, this.across].map((axis) =>
      Math.floor((voxel[axis] - spans[axis][0]) / spans[axis][2]),
    );
    const width = length(spans[this.across]);
    return column >= 0 && column < width ? (labels[row * width + column] ?? 0) : 0;
  }

  /** Shows where the cursor is, without touching the picture. */
  point() {
    const at = scene.cursor[this.axis];
    const [x, y] = this.middleOf(scene.cursor).map(Math.round);
    this.#guides.style.translate = `${x}px ${y}px`;
    this.#caption.textContent = `${"zyx"[this.axis]} = ${at}`;
    Object.assign(this.slider, { max: entry().shape[this.axis] - 1, value: at });
  }

  draw() {
    const context = cleared(this.canvas);
    if (this.#picture?.entry !== entry() || !scene.mode) return;
    const { spans, image, paths } = this.#picture;
    const { brightness = 1, colour, decorate } = scene.mode;
    const [left, top] = this.toScreen(spans.map(([start]) => start));
    const [right, down] = [this.zoom[0] * spans[this.across][2], this.zoom[1] * spans[this.down][2]];
    context.drawImage(image, left, top, image.width * right, image.height * down);
    if (input("outlines").checked && brightness < 1) {
      context.fillStyle = `rgb(0 0 0 / ${1 - brightness})`;
      context.fillRect(left, top, image.width * right, image.height * down);
    }
    this.#drawFrame(context);
    context.save();
    decorate?.(context, this);
    context.restore();
    if (input("outlines").checked) {
      stroke(
        context,
        paths,
        new DOMMatrix([right, 0, 0, down, left, top]),
        colour,
        scene.scale * spacing()[2] > 2.5 ? 2 : 1,
      );
    }
    if (this.axis === 0) scaleBar(context, scene.scale, unit());
  }

  /** The region of a large stack. @param {CanvasRenderingContext2D} context */
  #drawFrame(context) {
    if (!scene.corner) return;
    const [[left, top], [right, bottom]] = this.corners(region());
    context.save();
    context.strokeStyle = "#ffffffb0";
    context.setLineDash([5, 5]);
    context.strokeRect(left, top, right - left, bottom - top);
    context.restore();
  }

  /** @returns {Span[]} */
  #spans() {
    const bounds = this.axis === 0 ? entry().shape.map((side) => [0, side]) : region();
    const steps = spacing().map((step) => 2 ** Math.max(Math.floor(-Math.log2(step * scene.scale * 0.8)), 0));
    /** @type {Span[]} */
    const spans = bounds.map(([start, stop], axis) => [start, stop, steps[axis]]);
    spans[this.axis] = [scene.cursor[this.axis], scene.cursor[this.axis] + 1, 1];
    if (length(spans[this.down]) * length(spans[this.across]) <= WHOLE_PLANE_PIXELS) return spans;
    const [first, last] = [
      this.toStack(0, 0),
      this.toStack(this.canvas.clientWidth, this.canvas.clientHeight),
    ];
    for (const axis of [this.down, this.across]) {
      const [start, stop, step] = spans[axis];
      const tile = TILE * step;
      const low = clamp(Math.floor(first[axis] / tile) * tile, start, stop - 1);
      spans[axis] = [low, clamp(Math.ceil(last[axis] / tile) * tile, low + 1, stop), step];
    }
    return spans;
  }

  async #load() {
    const edgeMap = scene.mode?.edgeMap?.() ?? null;
    const shown = edgeMap === null ? layers() : [];
    const request = {
      view: view(),
      axis: this.axis,
      spans: this.#spans(),
      channels: shown.map(({ number, low, high }) => [number, low, high]),
      overlay: app.objects?.key,
      edge_map: edgeMap,
    };
    const [key, of] = [JSON.stringify(request), entry()];
    if (this.#picture?.key === key && this.#picture.entry === of) return;
    const isAhead = this.#ahead?.key === key && this.#ahead.entry === of;
    const bytes = (isAhead && (await this.#ahead?.bytes)) || (await ask("section", request));
    const plane = request.spans[this.axis][0];
    const moved = plane - (this.#picture?.spans[this.axis][0] ?? plane);
    const [width, height] = [this.across, this.down].map((axis) => length(request.spans[axis]));
    const colours = edgeMap === null ? shown.map(({ colour }) => colour) : [WHITE];
    const runs = new Uint32Array(bytes.slice(colours.length * width * height));
    const labels = new Uint32Array(width * height);
    for (let run = 0, count = runs.length / 2; run < count; run++) {
      labels.fill(runs[count + run], runs[run], run + 1 < count ? runs[run + 1] : labels.length);
    }
    const image = blended(new Uint8Array(bytes), colours, width, height);
    this.#picture = { key, entry: of, spans: request.spans, image, labels, paths: outlines(labels, width) };
    if (entry()) this.draw();
    Object.assign(this.canvas.dataset, { plane, overlay: request.overlay ?? "" });
    // Someone who scrolls will most likely go on.
    if (Math.abs(moved) === 1 && plane + moved >= 0 && plane + moved < of.shape[this.axis]) {
      const next = {
        ...request,
        spans: request.spans.with(this.axis, [plane + moved, plane + moved + 1, 1]),
      };
      this.#ahead = { key: JSON.stringify(next), entry: of, bytes: ask("section", next).catch(() => null) };
    }
  }
}
