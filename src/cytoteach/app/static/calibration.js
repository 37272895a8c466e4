// The voxel size on the start page. What is typed holds for all files that state the same size.

import { byId, input, same, write } from "./dom.js";
import { app } from "./store.js";

const fields = ["z", "y", "x"].map((axis) => input(`voxel-${axis}`));
const inFields = () => fields.map(({ value }) => value);

/** What the user typed, for each voxel size that files state. @type {Map<string, string[]>} */
const typed = new Map();
/** What the selected stack's file states. @type {VoxelSize} */
let current = [null, null, null];

/** Forgets what was typed, and takes the lesson's sizes. */
export function resetCalibrations() {
  typed.clear();
  for (const [stated, given] of app.state.calibrations) typed.set(JSON.stringify(stated), given.map(String));
}

/** @param {VoxelSize} stated */
export function showVoxelSize(stated) {
  current = stated;
  const texts = typed.get(JSON.stringify(stated)) ?? stated.map(shortened);
  for (const [axis, field] of fields.entries()) field.value = texts[axis];
  explainVoxelSize();
}

/** Pairs of what files state and what was typed; null if one is incomplete. */
export function calibrations() {
  const pairs = [...typed].map(([key, texts]) => [JSON.parse(key), meant(JSON.parse(key), texts)]);
  return pairs.every(([stated, given]) => isUsable(stated, given)) ? pairs : null;
}

/** @param {number | null} step */
const shortened = (step) => (step ? `${Number(step.toPrecision(4))}` : "");

/** A length as people type it, such as "0,5" or "2 µm"; NaN if it is none. @param {string} text */
function parsed(text) {
  const [, digits, unit] = text.trim().match(/^([\d.,]+(?:e-?\d+)?)\s*(nm|[µμu]m)?$/i) ?? [];
  const length = Number(digits?.replace(",", ".")) / (unit?.toLowerCase() === "nm" ? 1000 : 1);
  return length > 0 && length < 1e7 ? length : Number.NaN;
}

/** A field that was left alone keeps all the file's digits. @param {VoxelSize} stated @param {string[]} texts */
const meant = (stated, texts) =>
  texts.map((text, axis) => (text === shortened(stated[axis]) ? stated[axis] : parsed(text)));

/** @param {VoxelSize} stated @param {(number | null)[]} given */
const isUsable = (stated, given) =>
  same(
    stated,
    given.map((step) => (Number.isNaN(step) ? 0 : step)),
  ) || given.every(Boolean);

function explainVoxelSize() {
  const stated = current;
  const given = meant(stated, inFields());
  const alike = app.catalogue.entries.filter((each) => same(each.voxel_size, stated)).length;
  const isMissing = !given.every(Boolean);
  let note = "As the file states it.";
  if (isMissing && !stated.every(Boolean)) {
    note =
      "The voxel size is missing from this file. Type it in to measure in µm; without it, sizes are in voxels.";
  } else if (isMissing) {
    note = "Give three lengths above 0.";
  } else if (!same(given, stated)) {
    const whose = stated.some(Boolean) ? "that state the same size as this one" : "that state no size";
    note = alike > 1 ? `Used for all ${alike} stacks ${whose}.` : "Used in place of what the file says.";
  }
  fields.forEach((field, axis) => {
    field.ariaInvalid = `${!given[axis]}`;
  });
  byId("voxel-note").className = isMissing ? "notice" : "faint";
  write("voxel-note", note);
}

let lastY = "";
fields[1].onfocus = () => {
  lastY = fields[1].value;
};
for (const field of fields) {
  field.oninput = () => {
    // Pixels are nearly always square.
    if (field === fields[1] && fields[2].value === lastY) fields[2].value = field.value;
    lastY = fields[1].value;
    typed.set(JSON.stringify(current), inFields());
    explainVoxelSize();
  };
}
