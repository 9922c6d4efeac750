import { histogramChart, Palette } from "#charts";
import { diffTable, tally } from "#diff";
import { button, checkbox, element, fill, letter, report } from "#dom";
import { phaseTable } from "#phases";
import { stepTable } from "#steps";
import { timelineChart } from "#timeline";
import { duration, number, spanChange, usualRange } from "#words";

/** @import { Call, Diff, Row } from "./report" */
/** @typedef {{ side: number, call: Call, diff: Diff | undefined }} Present */

/**
 * The diff from a row's baseline to its call on a side.
 * @param {Row} row
 * @param {number} side
 */
export function diffTo(row, side) {
  return row.diffs.find((diff) => diff.new === side);
}

/** The calls of a row, the baseline first. @param {Row} row @returns {Present[]} */
export function present(row) {
  return row.sides.flatMap((call, side) => (call ? [{ side, call, diff: diffTo(row, side) }] : []));
}

/**
 * One call, or its baseline beside one of the calls that it was paired with.
 * @param {Row} row
 * @param {string} against The letter of that call's side, if the row has one there.
 * @param {(against: string) => void} choose
 */
export function detail(row, against, choose) {
  const [baseline, ...others] = present(row);
  const node = element("section", "detail card");
  if (!baseline) return node;
  const palette = new Palette();
  for (const { call } of present(row)) {
    for (const step of call.blocks.flatMap((block) => block.steps)) palette.classOf(step);
  }
  const other = others.find(({ side }) => report.sides[side]?.letter === against) ?? others[0];
  const tabs = others.map((choice) => {
    const { label = "", letter: mark = "" } = report.sides[choice.side] ?? {};
    const tab = button(`against ${label}`, () => choose(mark));
    tab.ariaPressed = String(choice === other);
    return tab;
  });
  fill(
    node,
    tabs.length > 1 && element("div", "toolbar", ...tabs),
    ...(other ? pair(baseline, other, palette) : single(baseline, palette)),
  );
  return node;
}

/**
 * @param {Present} only
 * @param {Palette} palette
 */
function single(only, palette) {
  const { timeline, histogram } = only.call;
  const charts = [
    timeline && timelineChart(timeline, only.call.count, timeline.length, palette),
    histogram && histogramChart(histogram),
  ];
  const steps = stepTable(only.call, palette);
  steps.dataset.side = report.sides[only.side]?.letter;
  return [callHeading(only), element("div", "charts", ...charts), steps];
}

/**
 * @param {Present} baseline
 * @param {Present} other
 * @param {Palette} palette
 */
function pair(baseline, other, palette) {
  const both = [baseline, other];
  /** @param {(side: Present) => HTMLElement | null} draw */
  const columns = (draw) =>
    both.map((it) => {
      const node = element("div", "", draw(it));
      // On a narrow screen the sides are stacked, and each chart needs its letter.
      node.querySelector("figcaption")?.prepend(letter(it.side) || "");
      return node;
    });
  const timelines = element("div", "columns");
  const longest = Math.max(...both.map(({ call }) => call.timeline?.length ?? 0));
  /** @param {boolean} shared */
  const drawTimelines = (shared) =>
    fill(
      timelines,
      ...columns(
        ({ call: { timeline, count } }) =>
          timeline && timelineChart(timeline, count, shared ? longest : timeline.length, palette),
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
      element("span", "dim", ` · calls paired by ${other.diff?.pairing}`),
      other.diff?.divided_change && element("span", "", ` · ${other.diff.divided_change}`),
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
  both.forEach(({ side }, at) => {
    tables[at]?.setAttribute("data-side", report.sides[side]?.letter ?? "");
  });
  return [
    element("div", "columns", ...columns(callHeading)),
    timelines,
    outcome,
    other.diff && diffTable(other.diff, [baseline.side, other.side], palette),
    histograms.some((side) => side.hasChildNodes()) && element("div", "columns", ...histograms),
    element("div", "", ...tables),
  ];
}

/** @param {Present} entry */
function callHeading({ side, call, diff }) {
  const times = {
    span: call.span_ns,
    "kernels busy": call.busy_ns,
    host: call.host_ns,
    waiting: call.wait_ns,
  };
  const tiles = Object.entries(times).map(([name, stats]) => {
    if (!stats) return null;
    const change = name === "span" && diff && spanChange(diff.span, diff.doubt);
    return element(
      "div",
      "",
      element("dt", "dim", name),
      element("dd", "", name === "span" ? call.span : duration(stats.median), change),
      stats.samples > 1 && element("dd", "range dim", usualRange(stats)),
    );
  });
  const facts = [`×${number(call.count)}`, call.contents].filter(Boolean);
  /** @param {string[]} texts */
  const lines = (texts) => texts.map((text) => element("p", "remark", text));
  const more = element("summary", "dim", "Where the time went, and more");
  return element(
    "div",
    "heading",
    element("h2", "", letter(side), call.title),
    element("p", "dim", facts.join(" · ")),
    call.phases ? phaseTable(call, diff) : element("dl", "", ...tiles),
    ...lines(call.remarks),
    call.details.length > 0 && element("details", "", more, ...lines(call.details)),
  );
}

/**
 * Brings the open call into view, with a step of it if one is named.
 * @param {HTMLElement} place
 * @param {string} wanted A side's letter, and the step's number.
 */
export function revealStep(place, wanted) {
  const [, mark = "", step] = wanted.match(/^([A-Z]*)(\d*)$/) ?? [];
  const table = place.querySelector(`[data-side="${mark}"]`);
  const name = table?.querySelector(`[data-step="${step}"]`);
  if (table instanceof HTMLDetailsElement && name) table.open = true;
  name?.closest("tr")?.classList.add("found");
  place.scrollIntoView();
  if (name instanceof HTMLElement) name.focus();
}
