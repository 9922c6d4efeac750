// What the exporter writes into the page. Times are in nanoseconds.

export interface Report {
  rows: Row[];
  about: {
    version: string;
    sides: Side[];
    warnings: string[];
    rowsLeftOut: number;
    names: string[];
  };
}

/** A position in `about.names`. */
export type Name = number;
export type Kind = "kernel" | "memset" | "copy" | "sync";

export interface Side {
  letter: string;
  label: string;
  facts: string[];
  complete: boolean;
  problems: { text: string; affectsCounts: boolean }[];
}

/** The calls that stand for each other. Both lists have an entry for each side. */
export interface Row {
  calls: (Call | null)[];
  /** Against the first call that is present. */
  diffs: (Diff | null)[];
  pairedBy: string | null;
}

export interface Stats {
  min: number;
  median: number;
  p95: number;
  max: number;
  first: number | null;
  samples: number;
}

export interface Call {
  title: string;
  origin: string | null;
  contents: string;
  count: number;
  totals: { kernels: number; memsets: number; copies: number; syncs: number };
  span: Stats | null;
  busy: Stats | null;
  host: Stats | null;
  waits: Stats | null;
  blocks: { repeats: number; steps: Step[] }[];
  stepsLeftOut: number;
  timeline: Timeline | null;
  histogram: Histogram | null;
}

/** Text to show, and a number to sort by. */
export interface Figure {
  text: string;
  value: number;
}

export interface Step {
  number: number;
  kind: Kind;
  name: Name;
  fullName: Name | null;
  notes: string[];
  bytes: Figure | null;
  grid: Figure | null;
  block: Figure | null;
  registers: number | null;
  shared: Figure | null;
  occupancy: number | null;
  limitedBy: string[];
  waves: number | null;
  time: Stats | null;
}

export interface Timeline {
  instance: number;
  instances: number;
  onGpu: boolean;
  length: number;
  marks: Mark[];
  untimed: number;
  leftOut: number;
}

export interface Mark {
  number: number;
  lane: Name;
  name: Name;
  kind: Kind;
  start: number;
  time: number;
}

/** Equal bins from `stats.min` to `limit`. */
export interface Histogram {
  onGpu: boolean;
  stats: Stats;
  limit: number;
  bins: number[];
  beyond: number;
}

export interface TimeChange {
  ratio: number;
  trend: "faster" | "slower" | "within_spread" | "too_few_samples";
}

export interface Diff {
  summary: {
    removed: number;
    added: number;
    changed: number;
    retimed: number;
    span: TimeChange | null;
  };
  blocks: { repeats: number; lines: Line[] }[];
  approximate: boolean;
  onlyDifferences: boolean;
  cut: boolean;
}

export type Change = "arguments" | "grid" | "block" | "cluster" | "registers" | "shared" | "bytes";

export interface Line {
  before: Step | null;
  after: Step | null;
  changes: Change[];
  time: TimeChange | null;
  otherTypes: boolean;
}
