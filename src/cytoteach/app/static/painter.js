// A worker that paints the 3D view, so that keys and clicks never wait for it.

import { paint, smooth } from "./raster.js";

/** @typedef {{steps: Triple, pose: {turn: number, tilt: number, zoom: number}, width: number, height: number}} View */

/** @type {import("./raster.js").Mesh} */
let mesh = { points: new Float32Array(), faces: new Uint32Array() };

/** Takes a new mesh, or else answers with a picture of the last one. */
self.onmessage = ({ data }) => {
  if (data.mesh) {
    mesh = data.mesh;
    smooth(mesh);
    return;
  }
  const pixels = new ImageData(data.width, data.height);
  const turned = { points: projected(mesh.points, data), faces: mesh.faces };
  const seen = paint(turned, pixels, (label) => data.colours.get(label));
  self.postMessage({ pixels, seen }, { transfer: [pixels.data.buffer, seen.buffer] });
};

/** From voxels to (depth, down, right) in pixels. @param {Float32Array} points @param {View} view */
function projected(points, { steps, pose: { turn, tilt, zoom }, width, height }) {
  const [low, high] = [points.slice(0, 3), points.slice(0, 3)];
  for (let at = 0; at < points.length; at++) {
    low[at % 3] = Math.min(low[at % 3], points[at]);
    high[at % 3] = Math.max(high[at % 3], points[at]);
  }
  const middle = low.map((end, axis) => (end + high[axis]) / 2);
  const [cosTurn, cosTilt] = [turn, tilt].map(Math.cos);
  const [sinTurn, sinTilt] = [turn, tilt].map(Math.sin);
  const turned = new Float32Array(points.length);
  let reach = 0;
  for (let at = 0; at < points.length; at += 3) {
    const z = (points[at] - middle[0]) * steps[0];
    const y = (points[at + 1] - middle[1]) * steps[1];
    const x = (points[at + 2] - middle[2]) * steps[2];
    const depth = cosTurn * z - sinTurn * x;
    turned[at] = cosTilt * depth + sinTilt * y;
    turned[at + 1] = cosTilt * y - sinTilt * depth;
    turned[at + 2] = cosTurn * x + sinTurn * z;
    reach = Math.max(reach, z * z + y * y + x * x);
  }
  const scale = (zoom * 0.5 * Math.min(width, height)) / Math.sqrt(reach);
  const offsets = [0, height / 2, width / 2];
  for (let at = 0; at < turned.length; at++) turned[at] = turned[at] * scale + offsets[at % 3];
  return turned;
}
