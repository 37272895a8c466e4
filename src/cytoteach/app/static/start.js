// The first step: the stacks, their channel and voxel size, and what to outline.

import { calibrations, resetCalibrations, showVoxelSize } from "./calibration.js";
import { channelName } from "./channels.js";
import { byId, counted, element, input, same, show, write } from "./dom.js";
import { pickFolder } from "./picker.js";
import { app, change, complain, go } from "./store.js";

const channel = byId("channel", HTMLSelectElement);
const seeding = byId("seeding", HTMLSelectElement);

/** @type {Record<string, string>} */
const PUBLISHED = {
  planes: "A new lesson on nuclei uses the published method of Beaver et al. (planes).",
  flow: "A new lesson on whole cells uses the published method of Keuper et al. (flow).",
};

let selected = 0;
/** @type {Catalogue | null} */
let listed = null;

const current = () => app.catalogue.entries[selected];

/** @type {Page} */
export const start = {
  shows: ["start"],
  enter() {
    resetCalibrations();
    seeding.replaceChildren();
    listed = null;
  },
  render() {
    const { entries, inputs, problems } = app.catalogue;
    const { lesson, file, has_work: hasWork } = app.state;
    if (listed !== app.catalogue) {
      listed = app.catalogue;
      selected = app.place[0];
      byId("thumbnails").replaceChildren(...entries.map(thumbnail));
      input("subfolder").checked = Boolean(lesson?.folder);
      select(selected, lesson?.channel);
    }
    write(
      "start-count",
      counted(entries.length, "stack") + (entries.length > 1 ? ": pick a typical one" : ""),
    );
    write(
      "start-where",
      inputs.slice(0, 3).join(", ") + (inputs.length > 3 ? ` and ${inputs.length - 3} more` : ""),
    );
    show("problems", problems.length);
    write("problems-count", `${problems.length} left out, which cannot be read as 3D stacks`);
    byId("problems-list").replaceChildren(...problems.map((problem) => element("li", {}, problem)));
    write(
      "start-lesson",
      hasWork
        ? `Your lesson is in ${file.name}. It is kept if you change what is outlined, or the channel: that starts a new one.`
        : `Your work will be saved in ${file.path}`,
    );
    show("start-afresh", hasWork);
    write("start-method", PUBLISHED[app.state.methods.nuclei] ?? PUBLISHED[app.state.methods.cells] ?? "");
  },
};

/** @param {Entry} entry @param {number} index */
function thumbnail(entry, index) {
  const radio = element("input", {
    type: "radio",
    name: "stack",
    checked: index === selected,
    onchange: () => select(index),
  });
  const size = entry.shape.join(" × ") + (entry.times > 1 ? `, ${entry.times} time points` : "");
  const picture = element("img", { alt: "", loading: "lazy" });
  return element(
    "label",
    {},
    picture,
    element("span", {}, ...entry.name.split(/(?<=[/_])|(?=\.)/).flatMap((part) => [part, element("wbr")])),
    element("span", { className: "faint small" }, size),
    radio,
  );
}

/** @param {number} index @param {number} [wantedChannel] */
function select(index, wantedChannel) {
  const keepsChannel = index !== selected && same(current().channels, app.catalogue.entries[index].channels);
  const number =
    wantedChannel ?? (keepsChannel ? channel.selectedIndex : app.catalogue.entries[index].channel);
  selected = index;
  const entry = current();
  write("start-name", entry.name);
  channel.replaceChildren(
    ...entry.channels.map((_, each) => element("option", {}, channelName(entry, each))),
  );
  channel.selectedIndex = Math.min(number, entry.channels.length - 1);
  channel.disabled = entry.channels.length === 1;
  const isAlone = app.catalogue.entries.every(({ folder }) => folder === entry.folder);
  show("subfolder-row", entry.folder && !isAlone);
  write("subfolder-name", `Only the stacks in ${entry.folder}`);
  showChannel();
  showVoxelSize(entry.voxel_size);
}

/** How a lesson remembers a channel. @param {number} number */
const channelKey = (number) => current().channels[number] || number;

/** Offers the nuclei of each other channel as seeds. */
function showSeeding() {
  const wanted = seeding.value || JSON.stringify(app.state.lesson?.seed_channel);
  const others = [...current().channels.keys()].filter((number) => number !== channel.selectedIndex);
  const options = others.map((number) => {
    const value = JSON.stringify(channelKey(number));
    const text = `around the nuclei in ${channelName(current(), number)}`;
    return element("option", { value, selected: value === wanted }, text);
  });
  seeding.replaceChildren(element("option", { value: "null" }, "by their round shape"), ...options);
  show("seeding-row", others.length);
}

function showChannel() {
  showSeeding();
  byId("thumbnails")
    .querySelectorAll("img")
    .forEach((picture, index) => {
      const entry = app.catalogue.entries[index];
      const number = same(entry.channels, current().channels) ? channel.selectedIndex : entry.channel;
      const address = `api/thumbnail?entry=${index}&channel=${number}&of=${app.state.catalogue}`;
      if (picture.getAttribute("src") !== address) picture.src = address;
    });
}

/** @param {Kind} kind */
async function begin(kind) {
  if (app.pending) return;
  const sizes = calibrations();
  if (!sizes) {
    complain("The voxel size needs all three lengths, each above 0.");
    return;
  }
  const folder = input("subfolder").checked && !byId("subfolder-row").hidden ? current().folder : null;
  const choices = { kind, entry: selected, channel: channel.selectedIndex, calibrations: sizes, folder };
  const seeds = { seed_channel: kind === "cells" ? JSON.parse(seeding.value) : null };
  const isBegun = await change("begin", { choices: { ...choices, ...seeds } });
  if (isBegun && app.step === "start") go("teach", app.state.place?.view);
}

channel.onchange = showChannel;
byId("begin-nuclei").onclick = () => begin("nuclei");
byId("begin-cells").onclick = () => begin("cells");
for (const id of ["start-pick", "welcome-pick", "trouble-find"]) byId(id).onclick = pickFolder;
for (const id of ["start-afresh", "trouble-afresh"]) byId(id).onclick = () => change("afresh", {});

/** @type {Page} */
export const welcome = {
  shows: ["welcome"],
  render() {
    const { inputs, problems } = app.catalogue;
    const nothing = [`There is no 3D stack in ${inputs.join(", ")}.`, ...problems.slice(0, 3)].join(" ");
    write(
      "welcome-text",
      inputs.length
        ? nothing
        : "Choose the folder of one experiment. Your files are only read, never changed.",
    );
    byId("welcome-text").className = inputs.length ? "notice" : "faint";
  },
};

/** @type {Page} */
export const trouble = {
  shows: ["trouble"],
  render: () => write("trouble-cause", app.state.trouble),
};
