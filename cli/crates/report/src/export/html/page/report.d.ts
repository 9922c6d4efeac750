// Generated from ../report.rs by `UPDATE_TYPESCRIPT=1 cargo test --lib typescript`.

export type Report = { version: string, sides: Array<Side>, warnings: Array<string>, columns: Array<StepColumn>, rows: Array<Row>, rowsLeftOut: number, texts: Array<string>, };

export type Side = { letter: string, label: string, facts: Array<string>,
/**
 * Sentences on the program as a whole.
 */
remarks: Array<string>, failure: string | null, complete: boolean, problems: Array<Problem>, crash: Crash | null, };

export type Crash = { causes: Array<string>,
/**
 * The rest is the table of last launches.
 */
heading: string, columns: Array<string>, rows: Array<Array<string>>, };

export type Problem = { text: string, affectsCounts: boolean, };

export type StepColumn = { heading: string, inDiff: boolean, ifMeasured: boolean, states: Change | null, };

export type Row = {
/**
 * The calls that stand for each other, one for each side.
 */
calls: Array<Call | null>,
/**
 * For each side, against the first call that is present.
 */
diffs: Array<Diff | null>, pairedBy: string | null, };

export type Call = { title: string, remarks: Array<string>,
/**
 * What a search looks in, which covers the steps that are left out too.
 */
terms: Array<Text>,
/**
 * It made the last launch before a crash.
 */
launchedLast: boolean, contents: string, count: number, totals: Totals, span: Stats | null, busy: Stats | null, host: Stats | null, spanIsLowerBound: boolean, waits: Stats | null, phases: Phases | null, blocks: Array<Block>, stepsLeftOut: number, timeline: Timeline | null, histogram: Histogram | null, };

export type Phases = {
/**
 * From the least of their median spans to the most.
 */
spans: string | null, count: number, first: Array<Phase>, };

export type Phase = { count: number, span: Stats | null, largestGrid: string | null, };

export type Verdict = { change: TimeChange | null,
/**
 * Why it is neither faster nor slower.
 */
doubt: string | null, };

export type Block = { repeats: number, steps: Array<Step>, };

export type Step = { number: number, kind: string, name: Text, fullName: Text | null, notes: Array<string>,
/**
 * Its line, unless that is its call's.
 */
source: Text | null,
/**
 * One for each of the report's columns.
 */
figures: Array<Figure | null>, limitedBy: Text, time: Stats | null, };

export type Figure = { text: Text,
/**
 * What it is sorted by.
 */
value: number | null,
/**
 * Its value is from 0 to 1.
 */
isFraction: boolean, };

export type Timeline = { instance: number, instances: number, onGpu: boolean, length: number, marks: Array<Mark>, untimed: number, leftOut: number, };

export type Mark = { number: number, lane: Text, name: Text, kind: string, start: number, time: number, };

export type Histogram = { onGpu: boolean, stats: Stats, limit: number,
/**
 * Of equal width, from the least time to the limit.
 */
bins: Array<number>, beyond: number, };

export type Diff = { summary: Summary, span: Verdict,
/**
 * Empty unless the calls have equally many. `span` is then of the one that changed most.
 */
phases: Array<Verdict>, blocks: Array<DiffBlock>, approximate: boolean, onlyDifferences: boolean, cut: boolean, };

export type DiffBlock = { repeats: number, lines: Array<Line>, };

export type Line = { before: Step | null, after: Step | null, changes: Array<Change>, attributes: Array<string>, time: TimeChange | null, otherTypes: boolean, };

export type Text = number;

export type Stats = { min: number, median: number, p95: number, max: number, first: number | null,
/**
 * The measurements behind `min` to `max`.
 */
samples: number, };

export type Totals = {
/**
 * Launches that the driver accepted, with graphs expanded.
 */
kernels: number,
/**
 * Those of them that the GPU timed.
 */
confirmed: number, memsets: number, copies: number, syncs: number,
/**
 * Counted for the whole trace only.
 */
graph_launches: number, };

export type Change = "arguments" | "grid" | "block" | "cluster" | "registers" | "shared" | "bytes";

export type Summary = { removed: number, added: number,
/**
 * Kept, with some [`Change`] or other attributes of its launch.
 */
changed: number,
/**
 * Kept, with a time beyond the spread.
 */
retimed: number, span: TimeChange | null, };

export type TimeChange = {
/**
 * The new median over the old.
 */
ratio: number, trend: Trend, };

export type Trend = "faster" | "slower" | "within_spread" | "too_few_samples";
