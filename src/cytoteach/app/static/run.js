// The last step: apply the model to the folder, and take it along.

import { button, byId, counted, element, input, percent, progress, show, write } from "./dom.js";
import { ask, latest } from "./server.js";
import { app, change, objectNoun, on } from "./store.js";

const out = input("out");
/** Until the user types a folder, the server suggests one that holds no other results. */
let isTyped = false;

const plan = latest(async () => {
  /** @type {{out: string, commands: string[]}} */
  const planned = await ask("plan", { out: isTyped ? out.value : "" });
  if (!isTyped) out.value = planned.out;
  write("command", planned.commands.join("\n"));
  showRun();
});

/** @type {Page} */
export const run = {
  shows: ["run"],
  enter() {
    const seeds = app.state.lesson?.seed_channel === null ? "" : " and --seeds-from-channel";
    write("model-note", `One file for other experiments: use it with --model${seeds}.`);
  },
  render() {
    const { covered = [], marks = 0, left_behind: leftBehind = 0 } = app.state.lesson ?? {};
    const stacks = covered.reduce((sum, index) => sum + app.catalogue.entries[index].times, 0);
    write("run-title", `Apply the model to ${counted(stacks, "stack")}`);
    write(
      "run-unsuited",
      leftBehind
        ? `${counted(leftBehind, "other scene lacks", "other scenes lack")} the taught channel. The run names each, and goes on.`
        : "",
    );
    write(
      "run-marks",
      marks ? `${counted(marks, "cell is", "cells are")} still marked as wrong in the gallery.` : "",
    );
    showRun();
    plan();
  },
};

function showRun() {
  const { phase, share = 0, now, objects = 0, stacks = 0, failures = [], offer, out: folder } = app.run ?? {};
  const isRunning = phase === "running";
  const earlier = !isTyped && folder !== out.value ? " The lesson has changed since." : "";
  const texts = {
    running: `${percent(share)} ${now}`,
    finished: `Finished: ${counted(objects, objectNoun(1), objectNoun(2))} in ${counted(stacks, "stack")}, written to ${folder}.${earlier}`,
    cancelled: "Cancelled. The finished stacks are kept, and a new start goes on from there.",
    failed: "The run did not finish.",
  };
  write("run-status", phase ? texts[phase] : "");
  out.disabled = isRunning;
  show("run-start", !isRunning);
  button("run-start").classList.toggle("primary", phase !== "finished" || Boolean(earlier));
  show("run-cancel", isRunning);
  show("run-progress", isRunning);
  progress("run-progress", share);
  show("report", phase === "finished");
  show("run-offer", offer);
  byId("run-failures").replaceChildren(...failures.map((failure) => element("li", {}, failure)));
}

function start() {
  if (!app.pending) change("run", { out: isTyped ? out.value : "" });
}

out.oninput = () => {
  isTyped = true;
  plan();
};
button("run-start").onclick = start;
button("run-offer").onclick = () => {
  out.value = app.run?.offer ?? "";
  isTyped = true;
  plan();
  start();
};
button("run-cancel").onclick = () => ask("cancel", {});
button("save-model").onclick = async () =>
  write("model-note", `Saved as ${(await ask("save-model", {})).path}`);
button("copy").onclick = () => {
  getSelection()?.selectAllChildren(byId("command"));
  navigator.clipboard.writeText(byId("command").textContent ?? "").catch(() => {});
};
on("run", showRun);
