// The 3D view of the objects.

import { rgb } from "./colours.js";
import { byId, clamp, triple, write } from "./dom.js";
import { cleared, drawable } from "./drawing.js";
import { onPointer } from "./gestures.js";
import { paint, smooth } from "./raster.js";
import { scene, spacing } from "./scene.js";
import { ask, latest } from "./server.js";
import { app } from "./store.js";

export class Solid {
  #canvas = byId("solid", HTMLCanvasElement);
  #mesh = { points: new Float32Array(), faces: new Uint32Array() };
  #box = [
    [0, 0, 0],
    [1, 1, 1],
  ];
  #pose = { turn: 0.5, tilt: -0.55, zoom: 1 };
  #hits = { seen: /** @type {Int32Array} */ (new Int32Array()), width: 1, density: 1 };
  #key = "";

  /** @param {(voxel: Triple) => void} lookAt */
  constructor(lookAt) {
    this.load = latest(() => this.#load());
    onPointer(this.#canvas, {
      click: (x, y) => {
        const { seen, width, density } = this.#hits;
        const point = seen[Math.floor(y * density) * width + Math.floor(x * density)];
        if (point >= 0) lookAt(this.#middleOfObjectWith(point));
      },
      drag: (right, down) => {
        this.#pose.turn -= right / 100;
        this.#pose.tilt += down / 100;
        this.draw(1);
      },
      drop: () => this.draw(),
    });
    this.#canvas.onwheel = (event) => {
      event.preventDefault();
      this.#pose.zoom = clamp(this.#pose.zoom * Math.exp(-event.deltaY / 600), 0.5, 12);
      this.draw();
    };
  }

  /** @param {number} density Samples to a CSS pixel; more give smoother rims. */
  draw(density = 2) {
    const context = cleared(this.#canvas);
    const { clientWidth, clientHeight } = this.#canvas;
    const { points, faces } = this.#mesh;
    const colourOf = scene.mode?.colour;
    if (!(points.length && colourOf && clientWidth && clientHeight)) return;
    const pixels = new ImageData(clientWidth * density, clientHeight * density);
    const seen = paint({ points: this.#projected(points, pixels), faces }, pixels, (label) =>
      rgb(colourOf(label)),
    );
    this.#hits = { seen, width: pixels.width, density };
    context.drawImage(drawable(pixels), 0, 0, clientWidth, clientHeight);
  }

  /** @param {Float32Array} points @param {ImageData} pixels */
  #projected(points, { width, height }) {
    const [steps, [low, high], { turn, tilt, zoom }] = [spacing(), this.#box, this.#pose];
    const middle = triple((axis) => (low[axis] + high[axis]) / 2);
    const [cosTurn, sinTurn, cosTilt, sinTilt] = [
      Math.cos(turn),
      Math.sin(turn),
      Math.cos(tilt),
      Math.sin(tilt),
    ];
    const projected = new Float32Array(points.length);
    let reach = 0;
    for (let at = 0; at < points.length; at += 3) {
      const z = (points[at] - middle[0]) * steps[0];
      const y = (points[at + 1] - middle[1]) * steps[1];
      const x = (points[at + 2] - middle[2]) * steps[2];
      const depth = cosTurn * z - sinTurn * x;
      projected[at] = cosTilt * depth + sinTilt * y;
      projected[at + 1] = cosTilt * y - sinTilt * depth;
      projected[at + 2] = cosTurn * x + sinTurn * z;
      reach = Math.max(reach, z * z + y * y + x * x);
    }
    const scale = (zoom * 0.5 * Math.min(width, height)) / Math.sqrt(reach);
    const offsets = [0, height / 2, width / 2];
    return projected.map((value, at) => value * scale + offsets[at % 3]);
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
    smooth(this.#mesh);
    this.#box = [Math.min, Math.max].map((end) =>
      triple((axis) =>
        points.reduce((most, value, at) => (at % 3 === axis ? end(most, value) : most), points[axis]),
      ),
    );
    const shown = new Set(faces.filter((_, at) => at % 4 === 3)).size;
    write("solid-note", shown && shown < 0.95 * count ? `the nearest ${shown}` : "drag to turn");
    this.draw();
    this.#canvas.dataset.overlay = key;
  }
}
