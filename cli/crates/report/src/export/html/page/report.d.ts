// The keys of the report that the page reads. In each type, the keys of `compare --json` come first,
// and after a blank line those that ../report.rs adds. A test checks real pages against these types.

export type Report = {
  sides: Side[];
  warnings: { message: string }[];
  findings: Finding[];
  calls: Row[];

  version: string;
  calls_left_out: number;
  differing_left_out: number;
  loose_waits: string | null;
  finding_links: { heading: string; row: number | null }[];
  columns: { heading: string; in_diff: boolean; if_measured: boolean; states: Change | null }[];
  texts: string[];
};

export type Finding = {
  side: number;
  level: string;
  step: number | null;
  message: string;
};

export type Side = {
  label: string;
  complete: boolean;
  problems: { kind: string; affects_counts: boolean }[];

  letter: string;
  facts: string[];
  remarks: string[];
  ending: string | null;
  problem_texts: string[];
  last_launches: [heading: string, table: string[][]];
  leading_waits: string[][];
  waits: string[][];
};

/** The calls that stand for each other. */
export type Row = { sides: (Call | null)[]; diffs: Diff[] };

export type Call = {
  count: number;
  kernels: number;
  memsets: number;
  copies: number;
  syncs: number;
  span_ns: Stats | null;
  busy_ns: Stats | null;
  host_ns: Stats | null;
  wait_ns: Stats | null;
  phases: { count: number; span_ns: Stats | null; largest_grid: number[] | null }[] | null;

  title: string;
  contents: string;
  span: string | null;
  distinction: string | null;
  remarks: string[];
  details: string[];
  terms: Text[];
  launched_last: boolean;
  waits_in_loop: boolean;
  phases_left_out: number;
  blocks: Block<Step>[];
  steps_left_out: number;
  timeline: Timeline | null;
  histogram: Histogram | null;
};

export type Diff = {
  new: number;
  removed: number;
  added: number;
  changed: number;
  span: TimeChange | null;
  phases: { span: TimeChange | null }[] | null;
  approximate: boolean;
  blocks: Block<StepPair>[];

  pairing: string | null;
  beside_steps: string[];
  divided_change: string | null;
  doubt: string | null;
  phase_doubts: (string | null)[];
  only_differences: boolean;
  is_cut: boolean;
};

export type Block<T> = { repeats: number; steps: T[] };

export type StepPair = {
  status: "same" | "changed" | "removed" | "added";
  changes: Change[];
  time: TimeChange | null;
  old: Step | null;
  new: Step | null;
};

export type Change = string;

export type TimeChange = {
  ratio: number;
  trend: "faster" | "slower" | "within_spread" | "too_few_samples";
};

export type Stats = {
  min: number;
  median: number;
  p95: number;
  max: number;
  first: number | null;
  samples: number;
};

// Only the page has the types from here on.

/** A position in the report's `texts`. */
export type Text = number;

export type Step = {
  position: number;
  kind: string;
  name: Text;
  full_name: Text | null;
  notes: string[];
  source: Text | null;
  figures: (Figure | null)[];
  limited_by: Text;
  time_ns: Stats | null;
};

export type Figure = { text: Text; value: number | null; is_fraction: boolean };

export type Timeline = {
  instance: number;
  on_gpu: boolean;
  length: number;
  host_lead: number;
  marks: Mark[];
  untimed: number;
  left_out: number;
};

export type Mark = {
  position: number | null;
  lane: Text;
  name: Text;
  kind: string;
  start: number;
  time: number;
  after: number[];
};

export type Histogram = {
  on_gpu: boolean;
  stats: Stats;
  limit: number;
  bins: number[];
  beyond: number;
};
