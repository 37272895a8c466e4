// One object enlarged: in three sections, as a strip of planes, or as a small tile.

import { PROPOSAL, WHITE } from "./colours.js";
import { all, element, input, whenSeen } from "./dom.js";
import { AXES, blended, cleared, length, NAMES, outlines, scaleBar, stroke } from "./drawing.js";
import { spacing, unit } from "./scene.js";
import { askPatiently, Refusal } from "./server.js";
import { on } from "./store.js";

/** @type {WeakMap<Element, () => void>} */
const painters = new WeakMap();
const observer = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    if (target.isConnected) painters.get(target)?.();
    else observer.unobserve(target);
  }
});

function repaint() {
  for (const canvas of all("aside canvas")) painters.get(canvas)?.();
}
on("display", repaint);

/** @param {string} text */
function decoded(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return bytes;
}

/**
 * @param {Picture} picture
 * @param {Entry} of
 * @param {string} caption
 * @param {{bar?: boolean, lineWidth?: number}} style
 */
export function figure(picture, of, caption, { bar = false, lineWidth = 1 } = {}) {
  const { axis, spans, focus, reach, greys, mask } = picture;
  const [down, across] = AXES[axis];
  const [width, height] = [length(spans[across]), length(spans[down])];
  const image = blended(decoded(greys), [WHITE], width, height);
  const paths = outlines(decoded(mask), width);
  const canvas = element("canvas", { role: "img", ariaLabel: `Close-up ${caption}` });
  painters.set(canvas, () => {
    const { clientWidth, clientHeight } = canvas;
    if (!clientWidth || !clientHeight) return;
    const context = cleared(canvas);
    const steps = spacing(of);
    const scale = Math.min(
      clientWidth / (2 * reach[across] * steps[across]),
      clientHeight / (2 * reach[down] * steps[down]),
    );
    const [wide, tall] = [across, down].map((each) => steps[each] * spans[each][2] * scale);
    const [left, top] = [across, down].map((each) => (spans[each][0] - focus[each]) * steps[each] * scale);
    const placing = new DOMMatrix([wide, 0, 0, tall, clientWidth / 2 + left, clientHeight / 2 + top]);
    context.drawImage(image, placing.e, placing.f, width * wide, height * tall);
    if (input("outlines").checked || !canvas.closest("aside")) {
      stroke(context, paths, placing, () => PROPOSAL, lineWidth);
    }
    if (bar) scaleBar(context, scale, unit(of));
  });
  observer.observe(canvas);
  return element("figure", {}, canvas, element("figcaption", {}, caption));
}

/** @param {CloseUp} closeUp @param {Entry} of */
export function threeViews({ views }, of) {
  return views.map((picture, axis) =>
    figure(picture, of, NAMES[axis], { bar: axis === 0, lineWidth: axis ? 1 : 1.5 }),
  );
}

let turn = Promise.resolve();

/**
 * Fetches a close-up once its holder scrolls into sight. They take turns, which leaves the connections free.
 * @param {HTMLElement} holder
 * @param {unknown[]} view
 * @param {Triple} voxel
 * @param {(closeUp: CloseUp) => Node[]} fill
 */
export function fillWhenSeen(holder, view, voxel, fill) {
  whenSeen(holder, () => {
    turn = turn
      .then(async () => {
        const closeUp = await askPatiently("close-up", { view, voxel }, () => holder.checkVisibility());
        if (closeUp) holder.replaceChildren(...fill(closeUp));
        else if (holder.isConnected && !holder.checkVisibility()) fillWhenSeen(holder, view, voxel, fill);
      })
      .catch((error) => {
        if (!(error instanceof Refusal)) reportError(error);
      });
  });
}
