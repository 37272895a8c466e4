// All cells side by side, doubtful first.

import { fillWhenSeen, threeViews } from "./closeup.js";
import { button, byId, counted, element, percent, progress, show, write } from "./dom.js";
import { selectNext } from "./proofread.js";
import { ask, latest } from "./server.js";
import { act, app, go } from "./store.js";

const PAGE = 120;

let most = PAGE;
/** The cards that are shown, which keep their pictures while others come and go. @type {Map<string, HTMLElement>} */
let cards = new Map();

const load = latest(async () => {
  if (app.step !== "gallery") return;
  /** @type {{cells: Card[], problems: string[], stacks: number, share: number}} */
  const { cells, problems, stacks, share } = await ask("gallery", { view: app.place });
  const others = (app.state.lesson?.covered.length ?? 0) > stacks ? " around the one in the viewer" : "";
  const count = counted(cells.length, "cell");
  const where = `in ${counted(stacks, "stack")}${others}`;
  write("gallery-count", share < 1 ? `Looking ${where}: ${count} so far` : `${count} ${where}`);
  show("gallery-progress", share < 1);
  progress("gallery-progress", share);
  write("gallery-problems", problems.slice(0, 3).join(" "));
  const before = cards;
  cards = new Map();
  for (const cell of cells.slice(0, most)) {
    const key = `${cell.view} ${cell.label} ${cell.key}`;
    const made = before.get(key) ?? card(cell);
    cards.set(key, made);
    if (!app.pending) /** @type {HTMLInputElement} */ (made.querySelector("input")).checked = cell.marked;
  }
  if (`${[...cards.keys()]}` !== `${[...before.keys()]}`) byId("cards").replaceChildren(...cards.values());
  show("more-cards", cells.length > most);
  if (share < 1) load();
});

/** @type {Page} */
export const gallery = {
  shows: ["gallery"],
  enter() {
    cards = new Map();
    byId("cards").replaceChildren();
    write("gallery-count", "Finding cells…");
    show("more-cards", false);
  },
  render() {
    write("redo-marked", redoLabel());
    button("redo-marked").disabled = !app.state.lesson?.marks;
    load();
  },
};

export function redoLabel() {
  const marks = app.state.lesson?.marks ?? 0;
  return marks === 1 ? "Redo the marked cell" : `Redo the ${marks ? `${marks} ` : ""}marked cells`;
}

/** @param {Card} cell */
function card({ view, voxel, label, score }) {
  const of = app.catalogue.entries[view[0]];
  const wrong = element("input", { type: "checkbox" });
  wrong.onchange = () => act("mark", { view, voxel, wrong: wrong.checked }).then(load);
  const pictures = element("div", { className: "close-up", onclick: () => wrong.click() });
  fillWhenSeen(pictures, view, voxel, (closeUp) => threeViews(closeUp, of));
  const teach = element("button", { type: "button", title: "Teach on this cell" }, "Next sample");
  teach.onclick = async () => {
    if (!app.pending && (await act("next_sample", { view, voxel }))) go("teach", view);
  };
  const open = element("button", { type: "button", title: "Proofread this cell" }, "View");
  open.onclick = () => {
    selectNext(voxel);
    go("proofread", view);
  };
  const name = element("span", { className: "faint small shrinking name", title: of.name }, of.name);
  const sure = element("span", { className: "small sure" }, `${percent(score)} sure`);
  return element(
    "article",
    { ariaLabel: `Cell ${label} of ${of.name}` },
    pictures,
    element("div", { className: "row" }, `Cell ${label}`, name, sure),
    element(
      "div",
      { className: "row" },
      element("label", { className: "shrinking" }, wrong, " Wrong"),
      open,
      teach,
    ),
  );
}

button("redo-marked").onclick = () => act("redo_marked", { view: app.place });
button("more-cards").onclick = () => {
  most += PAGE;
  load();
};
