// Which channels are shown, and in what contrast. None of it affects a result.

import { channelColour } from "./colours.js";
import { byId, element } from "./dom.js";
import { ask } from "./server.js";
import { app, entry, tell } from "./store.js";

/** @typedef {{least: number, low: number, high: number, most: number, taught: number}} Levels */
/** @typedef {{number: number, colour: string, low: number, high: number}} Layer */

const STEPS = 500;
const MOST_SHOWN = 16;

/** @type {Map<number, Layer>} */
let shown = new Map();

export const layers = () => [...shown.values()];

/** @param {Entry} of @param {number} number */
export const channelName = (of, number) => of.channels[number] || `Channel ${number}`;

/** The contrast that the user has set for some channels. @type {Map<number, {low: number, high: number}>} */
const adjusted = new Map();
/** The channels that the user has switched on or off. @type {Map<number, boolean>} */
const switched = new Map();

/** Sets the controls up for the scene in view. @param {boolean} isAlike Whether the user's settings suit it too. */
export async function openChannels(isAlike) {
  if (!isAlike) for (const each of [adjusted, switched]) each.clear();
  const mine = new Map();
  shown = mine;
  const { channels } = entry();
  const view = app.place;
  const first = Math.min(app.state.lesson?.channel ?? 0, channels.length - 1);
  /** @type {Levels} */
  const levels = await ask("levels", { view, channel: first });
  if (shown !== mine) return;
  const rows = channels.map((_, number) =>
    row(number, levels.taught, mine, switched.get(number) ?? number === levels.taught, async () =>
      number === first ? levels : ask("levels", { view, channel: number }),
    ),
  );
  byId("channels").replaceChildren(...rows);
}

/**
 * @param {number} number
 * @param {number} taught
 * @param {Map<number, Layer>} into
 * @param {boolean} checked
 * @param {() => Promise<Levels>} measure
 */
function row(number, taught, into, checked, measure) {
  const name = channelName(entry(), number);
  const layer = { number, colour: channelColour(number, taught), low: 0, high: 1 };
  const box = element("input", { type: "checkbox", checked });
  const [dark, bright] = ["Black", "White"].map((end) =>
    element("input", { type: "range", max: `${STEPS}`, ariaLabel: `${end} level of ${name}` }),
  );
  const auto = element("button", { type: "button" }, "Auto");
  /** @type {Levels | undefined} */
  let levels;

  // The sliders are finest at the dark end, where a few hot pixels would leave all the signal.
  function slide() {
    if (!levels) return;
    const { least, most } = levels;
    const [low, high] = [dark, bright].map(
      (slider) => least + (most - least) * (slider.valueAsNumber / STEPS) ** 2,
    );
    Object.assign(layer, { low, high: Math.max(high, low + (most - least) / STEPS ** 2) });
    adjusted.set(number, { low: layer.low, high: layer.high });
    tell("display");
  }

  function reset() {
    if (!levels) return;
    const { least, low, high, most } = { ...levels, ...adjusted.get(number) };
    [dark.valueAsNumber, bright.valueAsNumber] = [low, high].map(
      (at) => STEPS * Math.sqrt(Math.max(at - least, 0) / (most - least)),
    );
    Object.assign(layer, { low, high });
    tell("display");
  }

  async function toggle() {
    box.checked &&= into.size < MOST_SHOWN;
    dark.disabled = bright.disabled = auto.disabled = !box.checked;
    if (box.checked && !levels) {
      levels = await measure();
      reset();
    }
    if (box.checked) into.set(number, layer);
    else into.delete(number);
    tell("display");
  }

  box.style.accentColor = layer.colour;
  box.onchange = () => {
    switched.set(number, box.checked);
    toggle();
  };
  dark.oninput = bright.oninput = slide;
  auto.onclick = () => {
    adjusted.delete(number);
    reset();
  };
  toggle();
  return element(
    "fieldset",
    {},
    element("div", { className: "row" }, element("label", { className: "shrinking" }, box, ` ${name}`), auto),
    element("label", { className: "level" }, "Black", dark),
    element("label", { className: "level" }, "White", bright),
  );
}
