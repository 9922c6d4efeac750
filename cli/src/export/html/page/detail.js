import { histogramChart, Palette, timelineChart } from "./charts.js";
import { diffTable, tally } from "./diff.js";
import { button, checkbox, element, fill, letter, report, withTip } from "./dom.js";
import { stepTable } from "./steps.js";
import { duration, number, spread, timeFlag } from "./words.js";

/** @import { Call, Diff, Row, TimeChange } from "./report" */
/** @typedef {{ side: number, call: Call, diff: Diff | null }} Present */

/** The calls of a row, the baseline first. @param {Row} row @returns {Present[]} */
export function present(row) {
  return row.calls.flatMap((call, side) =>
    call ? [{ side, call, diff: row.diffs[side] ?? null }] : [],
  );
}

/** One call, or its baseline beside one of the calls that it was paired with. @param {Row} row */
export function detail(row) {
  const [baseline, ...others] = present(row);
  const node = element("section", "detail card");
  if (!baseline) return node;
  const palette = new Palette();
  for (const { call } of present(row)) {
    for (const step of call.blocks.flatMap((block) => block.steps)) palette.classOf(step);
  }
  /** @param {Present} other */
  const compareWith = (other) => {
    const choices = others.map((choice) => {
      const tab = button(`against ${report.sides[choice.side]?.label}`, () => compareWith(choice));
      tab.ariaPressed = String(choice === other);
      return tab;
    });
    fill(
      node,
      choices.length > 1 && element("div", "toolbar", ...choices),
      ...pair(row, baseline, other, palette),
    );
  };
  if (others[0]) compareWith(others[0]);
  else fill(node, ...single(baseline, palette));
  return node;
}

/**
 * @param {Present} only
 * @param {Palette} palette
 */
function single(only, palette) {
  const { timeline, histogram } = only.call;
  const charts = [
    timeline && timelineChart(timeline, timeline.length, palette),
    histogram && histogramChart(histogram),
  ];
  return [callHeading(only), element("div", "charts", ...charts), stepTable(only.call, palette)];
}

/**
 * @param {Row} row
 * @param {Present} baseline
 * @param {Present} other
 * @param {Palette} palette
 */
function pair(row, baseline, other, palette) {
  const both = [baseline, other];
  /** @param {(side: Present) => HTMLElement | null} draw */
  const columns = (draw) => both.map((side) => element("div", "", draw(side)));
  const timelines = element("div", "columns");
  const longest = Math.max(...both.map(({ call }) => call.timeline?.length ?? 0));
  /** @param {boolean} shared */
  const drawTimelines = (shared) =>
    fill(
      timelines,
      ...columns(
        ({ call: { timeline } }) =>
          timeline && timelineChart(timeline, shared ? longest : timeline.length, palette),
      ),
    );
  drawTimelines(true);

  const outcome = element(
    "div",
    "between",
    element(
      "span",
      "",
      element("strong", "", `Steps: ${(other.diff && tally(other.diff)) || "the same"}`),
      element("span", "dim", ` · calls paired by ${row.pairedBy}`),
    ),
    checkbox("timelines on one scale", true, drawTimelines),
  );
  const histograms = columns(({ call: { histogram } }) => histogram && histogramChart(histogram));
  const tables = both.map(({ side, call }) =>
    element(
      "details",
      "",
      element(
        "summary",
        "dim",
        `Waves, spread and share of the steps in ${report.sides[side]?.label}`,
      ),
      stepTable(call, palette),
    ),
  );
  return [
    element("div", "columns", ...columns(callHeading)),
    timelines,
    outcome,
    other.diff && diffTable(other.diff, palette),
    histograms.some((side) => side.hasChildNodes()) && element("div", "columns", ...histograms),
    element("div", "", ...tables),
  ];
}

/** @param {Present} entry */
function callHeading({ side, call, diff }) {
  const times = {
    span: call.span,
    "kernels busy": call.busy,
    host: call.host,
    waiting: call.waits,
  };
  const tiles = Object.entries(times).map(([name, stats]) => {
    if (!stats) return null;
    const value = element(
      "dd",
      "",
      duration(stats.median),
      name === "span" && judgement(diff?.summary.span),
    );
    return withTip(spread(stats), element("div", "", element("dt", "dim", name), value));
  });
  const facts = [`×${number(call.count)}`, call.contents, ...call.remarks].filter(Boolean);
  return element(
    "div",
    "heading",
    element("h2", "", letter(side), call.title),
    element("p", "dim", facts.join(" · ")),
    element("dl", "", ...tiles),
  );
}

/** @param {TimeChange | null | undefined} change */
function judgement(change) {
  const remark = change?.trend === "within_spread" ? "within the spread" : "too few runs to judge";
  return change && (timeFlag(change) ?? element("span", "dim", remark));
}
