// Okabe and Ito's colours and Paul Tol's, which colour-blind readers tell apart.

export const MODEL = "#56b4e9";
export const PROPOSAL = "#f0e442";
export const WHITE = "#ffffff";

const OBJECTS = ["#e69f00", "#56b4e9", "#00be8c", "#e083b7", "#f0602a", "#8c8cff"];
const CLUSTERS = [
  "#e69f00",
  "#56b4e9",
  "#00be8c",
  "#f0e442",
  "#e083b7",
  "#3377ee",
  "#ee5533",
  "#99ffdd",
  "#aa66ff",
  "#ffccbb",
];
const CHANNELS = ["#ff40ff", "#30e060", "#4080ff", "#ffb000"];

/** @param {number} label */
export const objectColour = (label) => OBJECTS[label % OBJECTS.length];

/** @param {number} index */
export const clusterColour = (index) => CLUSTERS[index % CLUSTERS.length];

/** The taught channel is grey. @param {number} channel @param {number} taught */
export function channelColour(channel, taught) {
  return channel === taught ? WHITE : CHANNELS[(channel - Number(channel > taught)) % CHANNELS.length];
}

/** @param {string} colour */
export const rgb = (colour) => [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
