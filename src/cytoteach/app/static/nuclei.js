// Teaching nuclei: one proposal at a time.

import { figure, threeViews } from "./closeup.js";
import { MODEL, PROPOSAL } from "./colours.js";
import { all, button, byId, counted, percent, same, show, write } from "./dom.js";
import { brackets, cross } from "./drawing.js";
import { scene, view } from "./scene.js";
import { act, app, on, visit } from "./store.js";
import { lookAt, useViewer } from "./viewer.js";

const lesson = () => /** @type {NucleusLesson} */ (app.state.lesson?.nuclei);

/** The proposal that is on show. @type {NucleusLesson["question"]} */
let shown = null;

/** @type {Mode} */
const mode = {
  hint: "Click an outline to judge it, or a missed nucleus · scroll through planes · Ctrl+scroll zooms",
  colour: () => MODEL,
  click(voxel) {
    act("inspect", { view: view(), voxel });
  },
  decorate(context, pane) {
    const { question, click } = lesson();
    const [start, stop] = question?.pictures.box[pane.axis] ?? [0, 0];
    const at = scene.cursor[pane.axis];
    if (click && !question && click.voxel[pane.axis] === at)
      cross(context, pane.middleOf(click.voxel), PROPOSAL);
    if (!question || !same(question.view, app.place) || at < start || at >= stop) return;
    brackets(context, pane.corners(question.pictures.box));
  },
};

/** @type {Page} */
export const nuclei = {
  shows: ["work", "nuclei"],
  enter() {
    shown = null;
  },
  render() {
    const { question, click } = lesson();
    const isNew = !same(question, shown);
    shown = question;
    if (isNew && question) visit(question.view);
    useViewer(mode);
    if (isNew && question) {
      const of = app.catalogue.entries[question.view[0]];
      const { pictures } = question;
      byId("proposal").replaceChildren(...threeViews(pictures, of));
      byId("strip").replaceChildren(
        ...pictures.strip.map((plane) => figure(plane, of, `z ${plane.spans[0][0]}`)),
      );
      if (!click) lookAt(pictures.centre);
    }
    renderQuestion();
    renderProgress();
  },
};

function renderQuestion() {
  const { question, click, answers } = lesson();
  const isRejected = click?.finds === "rejected";
  const shape = question && app.catalogue.entries[question.view[0]].shape;
  const isCut = question?.pictures.box.some(
    ([start, stop], axis) => axis && (!start || stop === shape?.[axis]),
  );
  let title = isCut ? "Is this one nucleus, cut by the edge?" : "Is this one whole nucleus?";
  if (!question) title = click ? "Nothing stands out here" : "Nothing is left to ask";
  write("question", title);
  write("answers", counted(answers, "answer"));
  for (const id of ["proposal", "strip"]) show(id, question);
  show("no-question", !question);
  write(
    "no-question",
    click
      ? "The model sees no outline at this place."
      : "Click any outline to judge it, or a nucleus that was missed. You can also choose another stack above the viewer.",
  );
  const reasons = (question?.reasons ?? []).map(
    (reason) => reason[0].toLowerCase() + reason.slice(1).replace(/\.$/, ""),
  );
  const why = reasons.join("; ") || "another outline fitted this place better";
  const notes = {
    drawn: "",
    rejected: `The model rejected this outline: ${why}.`,
    removed: "You took this outline out earlier. Good brings it back.",
  };
  write("why", click && question ? notes[click.finds] : "");
  for (const each of all("[data-verdict]")) each.toggleAttribute("disabled", !question);
  button("skip").disabled = !(question || click);
  write("skip", click ? "Back" : "Skip");
  show("missed", isRejected);
  show("include", !click && !app.state.lesson?.taught.some((place) => same(place, app.place)));
}

function renderProgress() {
  const { f1, levelled_off: levelledOff, question } = lesson();
  byId("quality", HTMLMeterElement).value = f1 ?? 0;
  write("quality-share", f1 === null ? "–" : percent(f1));
  let advice = "Answer until the blue outlines look right. About 30 answers often do.";
  if (f1 === null)
    advice = "The blue outlines are the result so far. After a few answers, its quality is estimated.";
  if (levelledOff) advice = "More answers have stopped helping. Go on to proofread, or run.";
  write("advice", advice);
  byId("nuclei-next").classList.toggle("primary", levelledOff || !question);
}

/** A key that comes before the next proposal is shown would judge one that the user has not seen. @param {string | null} verdict */
function answer(verdict) {
  if (!app.pending) act("answer", { verdict });
}

for (const each of all("[data-verdict]")) each.onclick = () => answer(each.dataset.verdict ?? null);
button("skip").onclick = () => answer(null);
button("missed").onclick = () => act("point");
button("include").onclick = () => act("include", { view: view() });
on("pending", () => {
  byId("proposal").ariaBusy = `${app.pending > 0}`;
});
