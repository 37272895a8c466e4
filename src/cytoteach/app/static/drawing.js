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
  canvas.getContext("2d")?.putImageData(pixels, 0, 0);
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

/**
 * The edges of each label's pixels, exactly as they are.
 * @param {Uint8Array | Uint32Array} labels
 * @param {number} width
 * @returns {Map<number, Path2D>}
 */
export function outlines(labels, width) {
  const paths = new Map();
  /** @type {(label: number, x: number, y: number, right: number, down: number) => void} */
  const edge = (label, x, y, right, down) => {
    if (!paths.has(label)) paths.set(label, new Path2D());
    paths.get(label).moveTo(x, y);
    paths.get(label).lineTo(x + right, y + down);
  };
  for (let at = 0; at < labels.length; at++) {
    const label = labels[at];
    if (!label) continue;
    const x = at % width;
    const y = (at - x) / width;
    if (x === 0 || labels[at - 1] !== label) edge(label, x, y, 0, 1);
    if (x === width - 1 || labels[at + 1] !== label) edge(label, x + 1, y, 0, 1);
    if (y === 0 || labels[at - width] !== label) edge(label, x, y, 1, 0);
    if (at + width >= labels.length || labels[at + width] !== label) edge(label, x, y + 1, 1, 0);
  }
  return paths;
}

/**
 * Strokes outlines that are given in a picture's pixels, where that picture was drawn.
 * @param {CanvasRenderingContext2D} context
 * @param {Map<number, Path2D>} paths
 * @param {DOMMatrix} placing
 * @param {(label: number) => string} colourOf
 * @param {number} lineWidth
 */
export function stroke(context, paths, placing, colourOf, lineWidth) {
  const byColour = new Map();
  for (const [label, path] of paths) {
    const colour = colourOf(label);
    if (!byColour.has(colour)) byColour.set(colour, new Path2D());
    byColour.get(colour).addPath(path, placing);
  }
  // A dark rim keeps a line visible on bright ground.
  Object.assign(context, { lineWidth: lineWidth + 1.6, lineCap: "square", strokeStyle: "#00000080" });
  for (const path of byColour.values()) context.stroke(path);
  for (const [colour, path] of byColour) {
    if (colour !== PROPOSAL) Object.assign(context, { lineWidth, strokeStyle: colour }).stroke(path);
  }
  const selected = byColour.get(PROPOSAL);
  if (selected) Object.assign(context, { lineWidth, strokeStyle: PROPOSAL }).stroke(selected);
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
