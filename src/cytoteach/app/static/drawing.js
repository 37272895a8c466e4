// From arrays to pixels and outlines.

import { PROPOSAL, rgb } from "./colours.js";

/** For a section across each axis: the axes that run down and to the right. @type {[Axis, Axis][]} */
export const AXES = [
  [1, 2],
  [0, 2],
  [1, 0],
];
export const NAMES = ["xy", "xz", "yz"];

/** @param {Span} span */
export const length = ([start, stop, step]) => Math.ceil((stop - start) / step);

/** Sizes a canvas to its place, and gives a context that counts in CSS pixels. @param {HTMLCanvasElement} canvas */
export function cleared(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
    Math.round(side * devicePixelRatio),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** @param {ImageData} pixels */
export function drawable(pixels) {
  const canvas = new OffscreenCanvas(pixels.width, pixels.height);
  // In plain memory, since it is made for every slice and drawn only a few times.
  canvas.getContext("2d", { willReadFrequently: true })?.putImageData(pixels, 0, 0);
  return canvas;
}

/**
 * Adds up layers of greys, which lie one after another, each in its colour.
 * @param {Uint8Array} greys
 * @param {string[]} colours
 * @param {number} width
 * @param {number} height
 */
export function blended(greys, colours, width, height) {
  const pixels = new ImageData(width, height);
  const { data } = pixels;
  const count = width * height;
  for (let at = 3; at < data.length; at += 4) data[at] = 255;
  colours.forEach((colour, layer) => {
    const [red, green, blue] = rgb(colour).map((part) => part / 255);
    for (let at = 0; at < count; at++) {
      const grey = greys[layer * count + at];
      data[4 * at] += grey * red;
      data[4 * at + 1] += grey * green;
      data[4 * at + 2] += grey * blue;
    }
  });
  return drawable(pixels);
}

/** @typedef {Map<number, number[]>} Outlines For each label its straight edges, each as x, y, width and height. */

/**
 * The edges of each label's pixels, exactly as they are.
 * @param {Uint8Array | Uint32Array} labels
 * @param {number} width
 */
export function outlines(labels, width) {
  /** @type {Outlines} */
  const edges = new Map();
  const height = labels.length / width;
  /** @type {(x: number, y: number) => number} */
  const at = (x, y) => (x >= 0 && x < width && y >= 0 && y < height ? labels[y * width + x] : 0);
  /** The whole edge that begins at this pixel, if one does. @type {(x: number, y: number, dx: number, dy: number) => void} */
  const trace = (x, y, dx, dy) => {
    const label = labels[y * width + x];
    const [alongX, alongY] = [Math.abs(dy), Math.abs(dx)];
    /** @param {number} step */
    const isEdge = (step) =>
      at(x + step * alongX, y + step * alongY) === label &&
      at(x + step * alongX + dx, y + step * alongY + dy) !== label;
    if (isEdge(-1)) return;
    let steps = 1;
    while (isEdge(steps)) steps++;
    if (!edges.has(label)) edges.set(label, []);
    edges.get(label)?.push(x + Math.max(dx, 0), y + Math.max(dy, 0), steps * alongX, steps * alongY);
  };
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const label = labels[y * width + x];
      if (!label) continue;
      if (at(x - 1, y) !== label) trace(x, y, -1, 0);
      if (at(x + 1, y) !== label) trace(x, y, 1, 0);
      if (at(x, y - 1) !== label) trace(x, y, 0, -1);
      if (at(x, y + 1) !== label) trace(x, y, 0, 1);
    }
  }
  return edges;
}

/**
 * Draws outlines that are given in a picture's pixels, where that picture was drawn. Rectangles on whole pixels
 * of the screen are crisp, and without a graphics card they are several times quicker than paths.
 * @param {CanvasRenderingContext2D} context
 * @param {Outlines} edges
 * @param {DOMMatrix} placing
 * @param {(label: number) => string} colourOf
 * @param {number} lineWidth
 */
export function stroke(context, edges, placing, colourOf, lineWidth) {
  const { a: right, d: down, e: left, f: top } = context.getTransform().multiply(placing);
  const thickness = Math.max(Math.round(lineWidth * devicePixelRatio), 1);
  /** @type {(lines: number[], colour: string, rim: number) => void} */
  const draw = (lines, colour, rim) => {
    context.fillStyle = colour;
    const before = (thickness >> 1) + rim;
    const extra = thickness + 2 * rim;
    for (let at = 0; at < lines.length; at += 4) {
      const x = Math.round(left + lines[at] * right);
      const y = Math.round(top + lines[at + 1] * down);
      const width = Math.round(left + (lines[at] + lines[at + 2]) * right) - x;
      const height = Math.round(top + (lines[at + 1] + lines[at + 3]) * down) - y;
      context.fillRect(x - before, y - before, width + extra, height + extra);
    }
  };
  context.save();
  context.resetTransform();
  // A dark rim keeps a line visible on bright ground, and what is selected goes on top.
  for (const lines of edges.values()) draw(lines, "#00000040", 1);
  for (const isOnTop of [false, true]) {
    for (const [label, lines] of edges) {
      if ((colourOf(label) === PROPOSAL) === isOnTop) draw(lines, colourOf(label), 0);
    }
  }
  context.restore();
}

/**
 * Marks the corners of a box.
 * @param {CanvasRenderingContext2D} context
 * @param {number[][]} corners The top left one and the bottom right one.
 */
export function brackets(context, [[left, top], [right, bottom]]) {
  const [x, y, width, height] = [left - 5, top - 5, right - left + 10, bottom - top + 10];
  const path = `M${x} ${y + 8}v-8h8M${x + width - 8} ${y}h8v8M${x + width} ${y + height - 8}v8h-8M${x + 8} ${y + height}h-8v-8`;
  rimmed(context, path, PROPOSAL);
}

/**
 * A bar of a round length, at the bottom left.
 * @param {CanvasRenderingContext2D} context
 * @param {number} pixelsPerUnit
 * @param {string} unit
 */
export function scaleBar(context, pixelsPerUnit, unit) {
  const longest = Math.min(110, context.canvas.clientWidth / 3) / pixelsPerUnit;
  const power = 10 ** Math.floor(Math.log10(longest));
  const units = power * ([5, 2].find((each) => each * power <= longest) ?? 1);
  const bottom = context.canvas.clientHeight - 10;
  context.save();
  context.fillStyle = "#000a";
  context.fillRect(4, bottom - 23, Math.max(units * pixelsPerUnit, 56) + 12, 28);
  Object.assign(context, {
    fillStyle: "#fff",
    font: "12px system-ui, sans-serif",
  });
  context.fillRect(10, bottom - 3, units * pixelsPerUnit, 3);
  context.fillText(`${Number(units.toPrecision(1))} ${unit}`, 10, bottom - 8);
  context.restore();
}

/**
 * A cross that shows on any ground.
 * @param {CanvasRenderingContext2D} context
 * @param {number[]} point
 * @param {string} colour
 */
export function cross(context, [x, y], colour) {
  rimmed(context, `M${x - 6} ${y}h12M${x} ${y - 6}v12`, colour);
}

/** @param {CanvasRenderingContext2D} context @param {string} path @param {string} colour */
function rimmed(context, path, colour) {
  Object.assign(context, { strokeStyle: "#000", lineWidth: 4 }).stroke(new Path2D(path));
  Object.assign(context, { strokeStyle: colour, lineWidth: 2 }).stroke(new Path2D(path));
}
