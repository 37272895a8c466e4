// Where the viewer looks: the geometry that its panes share.

import { clamp, same, triple } from "./dom.js";
import { app, entry, voxelSize } from "./store.js";

export const scene = {
  /** The voxel that the three sections pass through. */
  cursor: /** @type {Triple} */ ([0, 0, 0]),
  /** The point in the middle of the panes, in voxels. */
  centre: /** @type {Triple} */ ([0, 0, 0]),
  /** CSS pixels to a unit of `spacing`. */
  scale: 1,
  /** In a large stack, the first voxel of the region that is worked on. */
  corner: /** @type {Triple | null} */ (null),
  mode: /** @type {Mode | null} */ (null),
};

/** For entries with no z step, the one that makes their objects round. @type {WeakMap<Entry, number>} */
export const guessedSteps = new WeakMap();

/** A voxel's sides in µm, or else in pixel widths. @param {Entry} of @returns {Triple} */
export function spacing(of = entry()) {
  const [z, y, x] = voxelSize(of);
  const pixel = x ?? 1;
  return [(x && z) || pixel * (guessedSteps.get(of) ?? 1), (x && y) || pixel, pixel];
}

/** @param {Entry} of */
export const unit = (of = entry()) => (voxelSize(of)[2] ? "µm" : "pixels");

/** The stack in view, as the server takes it. */
export const view = () => [...app.place, scene.corner];

/** The starts and stops of the region that is worked on. */
export function region() {
  const { shape, region: sides } = entry();
  const start = scene.corner ?? [0, 0, 0];
  return shape.map((side, axis) => [start[axis], Math.min(start[axis] + (sides?.[axis] ?? side), side)]);
}

/** Keeps the cursor well inside the region of a large stack. True if the region moved. */
export function followCursor() {
  const { shape, region: sides } = entry();
  const before = scene.corner;
  scene.corner =
    sides &&
    triple((axis) => {
      const [side, at] = [sides[axis], scene.cursor[axis]];
      const inside = before && Math.abs(at - before[axis] - side / 2) < 0.44 * side;
      const start = inside ? before[axis] : Math.round((4 * at) / side - 2) * (side / 4);
      return clamp(start, 0, shape[axis] - side);
    });
  return !same(before, scene.corner);
}
