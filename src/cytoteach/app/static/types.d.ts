// What the server sends, and what the steps of the page share. Triples are (z, y, x).

type Triple = [number, number, number];
type VoxelSize = [number | null, number | null, number | null];
type Axis = 0 | 1 | 2;
/** Start, stop and step. */
type Span = [number, number, number];
/** Starts and stops. */
type Box = number[][];
type Kind = "nuclei" | "cells";
type Step = "start" | "teach" | "gallery" | "proofread" | "run";
/** An entry of the catalogue, and a time point. */
type Place = [number, number];

interface Entry {
  name: string;
  shape: Triple;
  channels: string[];
  voxel_size: VoxelSize;
  times: number;
  channel: number;
  folder: string;
  region: Triple | null;
}

interface Catalogue {
  inputs: string[];
  entries: Entry[];
  problems: string[];
}

interface Picture {
  axis: Axis;
  spans: Span[];
  /** The middle of the object, and how many voxels from there must be in sight. */
  focus: Triple;
  reach: Triple;
  greys: string;
  mask: string;
}

interface CloseUp {
  centre: Triple;
  box: Box;
  views: Picture[];
  strip: Picture[];
  label?: number;
  score?: number | null;
}

interface NucleusLesson {
  answers: number;
  f1: number | null;
  levelled_off: boolean;
  question: { view: Place; pictures: CloseUp; reasons: string[] } | null;
  click: { voxel: Triple; finds: "drawn" | "rejected" | "removed" } | null;
}

interface Cluster {
  profile: number[];
  points: number;
  suggested: boolean;
  chosen: boolean;
}

interface Lesson {
  kind: Kind;
  method: string;
  channel: number;
  seed_channel: string | number | null;
  /** The entries that a run segments, those that lack the taught channel, and how many of these it meets. */
  covered: number[];
  unsuited: number[];
  left_behind: number;
  folder: string | null;
  taught: Place[];
  can_undo: boolean;
  can_redo: boolean;
  corrections: number;
  marks: number;
  nuclei: NucleusLesson | null;
  cells: { view: Place; key: string; clusters: Cluster[]; seeds: Triple[] } | null;
}

interface State {
  revision: number;
  phase: "opening" | "trouble" | "start" | "lesson";
  trouble: string;
  file: { path: string; name: string };
  catalogue: string;
  methods: Record<Kind, string>;
  calibrations: [VoxelSize, VoxelSize][];
  has_work: boolean;
  place: { step: Step; view: Place } | null;
  lesson: Lesson | null;
}

interface RunStatus {
  phase: "running" | "finished" | "cancelled" | "failed";
  share: number;
  now: string;
  out: string;
  objects?: number;
  stacks?: number;
  failures?: string[];
  offer?: string | null;
}

interface Pulse {
  revision: number;
  work: { label: string; share: number | null } | null;
  run: RunStatus | null;
}

interface Found {
  label: number;
  voxel: Triple;
  score: number;
  key: string;
}

interface Objects {
  key: string;
  count: number;
  z_step: number | null;
  doubtful: Found[];
}

interface Card extends Found {
  view: Place;
  marked: boolean;
}

/** One step of the page. */
interface Page {
  /** The ids of what it shows. */
  shows: string[];
  render(): void;
  enter?(): void;
}

/** What a step adds to the viewer. */
interface Mode {
  hint: string;
  /** Below 1, the image steps back behind what is drawn on it. */
  brightness?: number;
  colour(label: number): string;
  click(voxel: Triple, label: number): void;
  decorate?(context: CanvasRenderingContext2D, pane: import("./pane.js").Pane): void;
  /** Whether to outline the sample's cells, and not the results. */
  preview?(): boolean;
  /** The cell whose edge map takes the place of the image. */
  edgeMap?(): number | null;
}
