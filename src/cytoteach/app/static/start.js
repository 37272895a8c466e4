// The first step: the stacks, their channel and voxel size, and what to outline.

import { channelName } from "./channels.js";
import { byId, counted, element, input, same, show, write } from "./dom.js";
import { pickFolder } from "./picker.js";
import { app, change, complain, go } from "./store.js";

const fields = ["z", "y", "x"].map((axis) => input(`voxel-${axis}`));
const channel = byId("channel", HTMLSelectElement);
const seeding = byId("seeding", HTMLSelectElement);

/** @type {Record<string, string>} */
const PUBLISHED = {
  planes: "A new lesson on nuclei uses the published method of Beaver et al. (planes).",
  flow: "A new lesson on whole cells uses the published method of Keuper et al. (flow).",
};

let selected = 0;
/** What the user typed, for each voxel size that files state. @type {Map<string, string[]>} */
const typed = new Map();
/** @type {Catalogue | null} */
let listed = null;

const current = () => app.catalogue.entries[selected];

/** @type {Page} */
export const start = {
  shows: ["start"],
  enter() {
    typed.clear();
    seeding.replaceChildren();
    for (const [stated, given] of app.state.calibrations)
      typed.set(JSON.stringify(stated), given.map(String));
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
    write("problems-count", `${problems.length} left out`);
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
    entry.name,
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
  const texts = typed.get(JSON.stringify(entry.voxel_size)) ?? entry.voxel_size.map(shortened);
  fields.forEach((field, axis) => {
    field.value = texts[axis];
  });
  const isAlone = app.catalogue.entries.every(({ folder }) => folder === entry.folder);
  show("subfolder-row", entry.folder && !isAlone);
  write("subfolder-name", `Only the stacks in ${entry.folder}`);
  showChannel();
  explainVoxelSize();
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
  const stated = current().voxel_size;
  const given = meant(
    stated,
    fields.map(({ value }) => value),
  );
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

/** @param {Kind} kind */
async function begin(kind) {
  if (app.pending) return;
  const calibrations = [...typed].map(([key, texts]) => [JSON.parse(key), meant(JSON.parse(key), texts)]);
  if (!calibrations.every(([stated, given]) => isUsable(stated, given))) {
    complain("The voxel size needs all three lengths, each above 0.");
    return;
  }
  const folder = input("subfolder").checked && !byId("subfolder-row").hidden ? current().folder : null;
  const choices = { kind, entry: selected, channel: channel.selectedIndex, calibrations, folder };
  const seeds = { seed_channel: kind === "cells" ? JSON.parse(seeding.value) : null };
  const isBegun = await change("begin", { choices: { ...choices, ...seeds } });
  if (isBegun && app.step === "start") go("teach", app.state.place?.view);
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
    typed.set(
      JSON.stringify(current().voxel_size),
      fields.map(({ value }) => value),
    );
    explainVoxelSize();
  };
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
