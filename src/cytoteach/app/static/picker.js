// Choosing a folder on the machine that cytoteach runs on.

import { button, byId, counted, element, input, write } from "./dom.js";
import { ask, Refusal } from "./server.js";
import { app, change } from "./store.js";

const dialog = byId("picker", HTMLDialogElement);
const path = input("picker-path");

export async function pickFolder() {
  dialog.showModal();
  if (!(await browse(app.catalogue.inputs[0] ?? ""))) await browse("~");
}

/** @param {string} folder */
async function browse(folder) {
  try {
    /** @type {{path: string, parent: string | null, folders: {name: string, path: string}[], images: number}} */
    const listing = await ask("folders", { path: folder });
    path.value = listing.path;
    button("picker-up").disabled = !listing.parent;
    button("picker-up").onclick = () => browse(listing.parent ?? "");
    const rows = listing.folders.map((each) =>
      element("li", {}, element("button", { type: "button", onclick: () => browse(each.path) }, each.name)),
    );
    byId("picker-list").replaceChildren(...rows);
    write(
      "picker-note",
      `${counted(listing.images, "image file")} here.${rows.length ? " Subfolders are searched too." : ""}`,
    );
    return true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    write("picker-note", error.message);
    return false;
  }
}

path.onkeydown = ({ key }) => {
  if (key === "Enter") browse(path.value);
};
button("picker-cancel").onclick = () => dialog.close();
button("picker-open").onclick = async () => {
  if (app.pending) return;
  write("picker-note", "Reading the folder…");
  if (await change("open", { path: path.value }, (message) => write("picker-note", message))) dialog.close();
};
