// What the page knows, and the one way to change the lesson.

import { byId, same, show, write } from "./dom.js";
import { ask, Refusal, Silence } from "./server.js";

export const app = {
  state: /** @type {State} */ ({ revision: 0, phase: "opening" }),
  catalogue: /** @type {Catalogue} */ ({ inputs: [], entries: [], problems: [] }),
  step: /** @type {Step} */ ("start"),
  place: /** @type {Place} */ ([0, 0]),
  objects: /** @type {Objects | null} */ (null),
  run: /** @type {RunStatus | null} */ (null),
  /** The changes that the server has not confirmed yet. */
  pending: 0,
};

/** @typedef {"state" | "step" | "place" | "objects" | "pending" | "run" | "display"} News */
const news = new EventTarget();

/** @param {News} name @param {() => void} listener */
export const on = (name, listener) => news.addEventListener(name, listener);

/** @param {News} name */
export const tell = (name) => news.dispatchEvent(new Event(name));

export const entry = () => app.catalogue.entries[app.place[0]];

/** @param {State} state */
export async function adopt(state) {
  if (state.phase === "opening" || state.revision <= app.state.revision) return;
  const isNew = state.catalogue !== app.state.catalogue;
  const catalogue = isNew ? await ask("catalogue") : app.catalogue;
  if (state.revision <= app.state.revision) return;
  const resumed = state.place && (app.state.phase !== "lesson" || state.file.path !== app.state.file.path);
  Object.assign(app, { state, catalogue });
  if (isNew || resumed) app.place = state.place?.view ?? [0, 0];
  if (resumed || !state.place) app.step = state.place?.step ?? "start";
  tell("state");
}

let queue = Promise.resolve(true);

/**
 * Changes take turns. Each resolves to true once it is on disk.
 * @param {string} path
 * @param {object} body
 * @param {(message: string) => void} [refuse]
 */
export function change(path, body, refuse = complain) {
  app.pending += 1;
  tell("pending");
  queue = queue.then(async () => {
    try {
      await adopt(await ask(path, { ...body, revision: app.state.revision }));
      show("alert", false);
      return true;
    } catch (error) {
      if (!(error instanceof Refusal)) reportError(error);
      else refuse(error.message);
      if (!(error instanceof Silence)) await ask("state").then(adopt, () => {});
      return false;
    } finally {
      app.pending -= 1;
      tell("pending");
    }
  });
  return queue;
}

/** @param {string} name @param {object} [details] */
export const act = (name, details = {}) => change("act", { name, arguments: details });

/** @param {Step} step @param {Place} [place] */
export function go(step, place = app.place) {
  app.step = step;
  app.place = [place[0], place[1]];
  show("alert", false);
  tell("step");
  remember();
}

/** @param {Place} place */
export function visit(place) {
  if (same(place, app.place)) return;
  app.place = place;
  tell("place");
  clearTimeout(remembering);
  remembering = setTimeout(remember, 400);
}

let remembering = 0;

function remember() {
  if (app.state.lesson && app.step !== "start") ask("place", { step: app.step, view: app.place });
}

let fading = 0;

/** @param {string} message @param {boolean} [lasting] */
export function complain(message, lasting = false) {
  write("alert", message);
  byId("alert").hidden = false;
  clearTimeout(fading);
  if (!lasting) fading = setTimeout(() => show("alert", false), 4000 + 60 * message.length);
}

/** The voxel size that the lesson uses for an entry. @param {Entry} of */
export function voxelSize(of) {
  return app.state.calibrations.find(([stated]) => same(stated, of.voxel_size))?.[1] ?? of.voxel_size;
}

/** @param {number} count */
export function objectNoun(count) {
  const [one, many] = app.state.lesson?.kind === "cells" ? ["cell", "cells"] : ["nucleus", "nuclei"];
  return count === 1 ? one : many;
}
