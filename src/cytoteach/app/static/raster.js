// Shaded triangles without WebGL, which remote desktops and servers often lack.

/** @typedef {{points: Float32Array, faces: Uint32Array}} Mesh Each face is three points and a label. */

/** Evens out the steps of voxels, without shrinking (Taubin 1995). @param {Mesh} mesh */
export function smooth({ points, faces }) {
  for (const pull of [0.6, -0.62, 0.6, -0.62, 0.6, -0.62, 0.4]) {
    const sums = new Float32Array(points.length);
    const counts = new Uint16Array(points.length / 3);
    for (let face = 0; face < faces.length; face += 4) {
      for (let corner = 0; corner < 3; corner++) {
        const from = faces[face + corner];
        const to = faces[face + ((corner + 1) % 3)];
        counts[from]++;
        for (let axis = 0; axis < 3; axis++) sums[3 * from + axis] += points[3 * to + axis];
      }
    }
    for (let at = 0; at < points.length; at++)
      points[at] += pull * (sums[at] / counts[(at / 3) | 0] - points[at]) || 0;
  }
}

/** For points given as (depth, down, right): how brightly a lamp above the left shoulder lights each. @param {Mesh} mesh */
function lighting({ points, faces }) {
  const normals = new Float32Array(points.length);
  for (let face = 0; face < faces.length; face += 4) {
    const a = 3 * faces[face];
    const b = 3 * faces[face + 1];
    const c = 3 * faces[face + 2];
    for (let axis = 0; axis < 3; axis++) {
      const u = (axis + 1) % 3;
      const v = (axis + 2) % 3;
      const part =
        (points[b + u] - points[a + u]) * (points[c + v] - points[a + v]) -
        (points[b + v] - points[a + v]) * (points[c + u] - points[a + u]);
      normals[a + axis] += part;
      normals[b + axis] += part;
      normals[c + axis] += part;
    }
  }
  const light = new Float32Array(points.length / 3);
  for (let at = 0; at < normals.length; at += 3) {
    const size = Math.sqrt(normals[at] ** 2 + normals[at + 1] ** 2 + normals[at + 2] ** 2) || 1;
    const facing = -(0.8 * normals[at] + 0.48 * normals[at + 1] + 0.36 * normals[at + 2]) / size;
    light[at / 3] = 0.22 + 0.78 * Math.max(facing, 0);
  }
  return light;
}

/**
 * @param {Mesh} mesh Its points are (depth, down, right), in pixels.
 * @param {ImageData} pixels
 * @param {(label: number) => number[]} colourOf
 * @returns {Int32Array} For each pixel, the point that is seen there, or -1.
 */
export function paint(mesh, { data, width, height }, colourOf) {
  const { points, faces } = mesh;
  const light = lighting(mesh);
  const depths = new Float32Array(width * height).fill(Number.POSITIVE_INFINITY);
  const seen = new Int32Array(width * height).fill(-1);
  let [label, colour] = [-1, [0, 0, 0]];
  for (let face = 0; face < faces.length; face += 4) {
    const a = faces[face],
      b = faces[face + 1],
      c = faces[face + 2];
    const ay = points[3 * a + 1],
      ax = points[3 * a + 2];
    const by = points[3 * b + 1] - ay,
      bx = points[3 * b + 2] - ax;
    const cy = points[3 * c + 1] - ay,
      cx = points[3 * c + 2] - ax;
    const area = by * cx - bx * cy;
    if (area >= 0) continue; // It faces away.
    if (faces[face + 3] !== label) [label, colour] = [faces[face + 3], colourOf(faces[face + 3])];
    const right = Math.min(ax + Math.max(0, bx, cx), width - 1);
    const bottom = Math.min(ay + Math.max(0, by, cy), height - 1);
    for (let y = Math.max(Math.ceil(ay + Math.min(0, by, cy)), 0); y <= bottom; y++) {
      for (let x = Math.max(Math.ceil(ax + Math.min(0, bx, cx)), 0); x <= right; x++) {
        const u = ((y - ay) * cx - (x - ax) * cy) / area;
        const v = (by * (x - ax) - bx * (y - ay)) / area;
        if (u < -1e-4 || v < -1e-4 || u + v > 1.0001) continue;
        const at = y * width + x;
        const depth = (1 - u - v) * points[3 * a] + u * points[3 * b] + v * points[3 * c];
        if (depth >= depths[at]) continue;
        depths[at] = depth;
        seen[at] = a;
        const shade = (1 - u - v) * light[a] + u * light[b] + v * light[c];
        for (let part = 0; part < 3; part++) data[4 * at + part] = shade * colour[part];
        data[4 * at + 3] = 255;
      }
    }
  }
  return seen;
}
