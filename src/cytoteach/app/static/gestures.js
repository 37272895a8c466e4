// Telling a click from a drag.

const SLOP_PIXELS = 4;

/**
 * @param {HTMLElement} target
 * @param {{click(x: number, y: number): void, drag(right: number, down: number): void, drop?(): void}} handlers
 */
export function onPointer(target, { click, drag, drop }) {
  target.onpointerdown = (down) => {
    if (down.button === 2) return;
    let last = down;
    target.setPointerCapture(down.pointerId);
    target.onpointermove = (move) => {
      if (last === down && Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) < SLOP_PIXELS)
        return;
      drag(move.clientX - last.clientX, move.clientY - last.clientY);
      last = move;
    };
    target.onpointerup = target.onpointercancel = (up) => {
      target.onpointermove = target.onpointerup = target.onpointercancel = null;
      if (last !== down) drop?.();
      else if (up.type === "pointerup" && down.button === 0) click(down.offsetX, down.offsetY);
    };
  };
}
