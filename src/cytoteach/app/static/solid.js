// The 3D view of the objects.

import { rgb } from "./colours.js";
import { byId, clamp, triple, write } from "./dom.js";
import { cleared, drawable } from "./drawing.js";
import { onPointer } from "./gestures.js";
import { scene, spacing } from "./scene.js";
import { ask, latest } from "./server.js";
import { app } from "./store.js";

export class Solid {
  #canvas = byId("solid", HTMLCanvasElement);
  #mesh = { points: new Float32Array(), faces: new Uint32Array() };
  /** @type {number[]} */
  #labels = [];
  #painter = new Worker("painter.js", { type: "module" });
  #isDragged = false;
  #drawn = "";
  #pose = { turn: 0.5, tilt: -0.55, zoom: 1 };
  #hits = { seen: /** @type {Int32Array} */ (new Int32Array()), width: 1, density: 1 };
  #key = "";

  /** @param {(voxel: Triple) => void} lookAt */
  constructor(lookAt) {
    this.load = latest(() => this.#load());
    this.draw = latest(() => this.#draw());
    onPointer(this.#canvas, {
      click: (x, y) => {
        const { seen, width, density } = this.#hits;
        const point = seen[Math.floor(y * density) * width + Math.floor(x * density)];
        if (point >= 0) lookAt(this.#middleOfObjectWith(point));
      },
      drag: (right, down) => {
        this.#pose.turn -= right / 100;
        this.#pose.tilt += down / 100;
        this.#isDragged = true;
        this.draw();
      },
      drop: () => {
        this.#isDragged = false;
        this.draw();
      },
    });
    this.#canvas.onwheel = (event) => {
      event.preventDefault();
      this.#pose.zoom = clamp(this.#pose.zoom * Math.exp(-event.deltaY / 600), 0.5, 12);
      this.draw();
    };
  }

  async #draw() {
    const { clientWidth, clientHeight } = this.#canvas;
    const colourOf = scene.mode?.colour;
    if (!(colourOf && clientWidth && clientHeight)) return;
    // Two samples to a pixel give smooth rims, and one keeps up with a drag.
    const density = this.#isDragged ? 1 : 2;
    const [width, height] = [clientWidth * density, clientHeight * density];
    const colours = new Map(this.#labels.map((label) => [label, rgb(colourOf(label))]));
    const order = { steps: spacing(), pose: this.#pose, width, height, colours };
    const key = JSON.stringify([this.#key, order, [...colours]]);
    if (key === this.#drawn) return;
    this.#painter.postMessage(order);
    /** @type {MessageEvent<{pixels: ImageData, seen: Int32Array}>} */
    const { data } = await new Promise((resolve) => {
      this.#painter.onmessage = resolve;
    });
    this.#drawn = key;
    this.#hits = { seen: data.seen, width, density };
    cleared(this.#canvas).drawImage(drawable(data.pixels), 0, 0, clientWidth, clientHeight);
  }

  /** @param {number} point */
  #middleOfObjectWith(point) {
    const { points, faces } = this.#mesh;
    const label = faces[faces.findIndex((value, at) => at % 4 === 0 && value === point) + 3];
    const own = faces.filter((_, at) => at % 4 === 0 && faces[at + 3] === label);
    return triple((axis) =>
      Math.round(own.reduce((sum, each) => sum + points[3 * each + axis], 0) / own.length),
    );
  }

  async #load() {
    const { key = "", count = 0 } = app.objects ?? {};
    if (key === this.#key) return;
    const bytes = key ? await ask("solids", { overlay: key, cursor: scene.cursor }) : new ArrayBuffer(8);
    const [pointCount, faceCount] = new Uint32Array(bytes, 0, 2);
    const points = new Float32Array(bytes, 8, 3 * pointCount);
    const faces = new Uint32Array(bytes, 8 + points.byteLength, 4 * faceCount);
    this.#key = key;
    this.#mesh = { points, faces };
    this.#painter.postMessage({ mesh: this.#mesh });
    const labels = new Set();
    for (let at = 3; at < faces.length; at += 4) labels.add(faces[at]);
    this.#labels = [...labels];
    const shown = labels.size;
    write("solid-note", shown && shown < 0.95 * count ? `the nearest ${shown}` : "drag to turn");
    this.draw();
  }
}
