import { element } from "./dom.js";
import { stepColumns } from "./steps.js";
import { number, timeFlag } from "./words.js";

/** @import { Palette } from "./charts.js" */
/** @import { Diff, Line } from "./report" */
/** @import { Repetition, StepColumn } from "./steps.js" */
/** @typedef {Line & Repetition} Half */

/** `6 removed, 8 added`, or nothing if the launches agree. @param {Diff} diff */
export function tally({ summary: { removed, added, changed } }) {
  const present = Object.entries({ removed, added, changed }).filter(([, steps]) => steps > 0);
  return present.map(([what, steps]) => `${number(steps)} ${what}`).join(", ");
}

/**
 * @param {Diff} diff
 * @param {Palette} palette
 */
export function diffTable(diff, palette) {
  const lines = diff.blocks.flatMap((block) => block.lines);
  const steps = lines.flatMap((line) => [line.before ?? [], line.after ?? []].flat());
  const columns = stepColumns(steps, palette).filter((column) => column.inDiff);
  const headings = () => [
    element("th", "sign"),
    ...columns.map(({ className = "", heading }) => element("th", className, heading)),
  ];
  const head = element("tr", "", ...headings(), ...headings(), element("th", ""));
  const rows = sideBySide(diff).map(([left, right]) =>
    element(
      "tr",
      "",
      ...cellsOf(left, "before", columns),
      ...cellsOf(right, "after", columns),
      element("td", "", timeFlag(right?.time)),
    ),
  );
  const notes = [
    lines.some((line) => line.otherTypes) &&
      "* With other template arguments; point at a name for all of it.",
    diff.onlyDifferences && "The calls are long, so only steps that differ are listed.",
    diff.cut && "More steps differ; launchtrace compare --all lists them.",
    diff.approximate && "They were too long to align at once, so a shorter diff may exist.",
  ].filter(Boolean);
  const table = element("table", "", element("thead", "", head), element("tbody", "", ...rows));
  return element(
    "div",
    "diff",
    element("div", "scroll", table),
    notes.length > 0 && element("p", "dim", notes.join(" ")),
  );
}

/**
 * A kept step faces itself, and between two of those the removed steps face the added ones.
 * @param {Diff} diff
 */
function sideBySide(diff) {
  /** @type {[Half | undefined, Half | undefined][]} */
  const rows = [];
  /** @type {[Half[], Half[]]} */
  const [removed, added] = [[], []];
  const flush = () => {
    while (removed.length + added.length > 0) rows.push([removed.shift(), added.shift()]);
  };
  for (const { lines, repeats } of diff.blocks) {
    for (const line of lines) {
      const half = { ...line, repeats, alone: lines.length === 1 };
      if (line.before && line.after) {
        flush();
        rows.push([half, half]);
      } else {
        (line.before ? removed : added).push(half);
      }
    }
  }
  flush();
  return rows;
}

/**
 * @param {Half | undefined} line
 * @param {"before" | "after"} side
 * @param {StepColumn[]} columns
 */
function cellsOf(line, side, columns) {
  const step = line?.[side];
  if (!line || !step) {
    return [
      element("td", "sign"),
      ...columns.map(({ className = "" }) => element("td", className)),
    ];
  }
  const state = !line.after ? "removed" : !line.before ? "added" : "kept";
  const sign = { removed: "−", added: "+", kept: line.changes.length > 0 && "~" }[state];
  const notes = line.otherTypes && side === "after" ? [...step.notes, "*"] : step.notes;
  const cells = columns.map(({ className = "", changes, cell }) => {
    const changed = line.changes.some((change) => changes.includes(change));
    return element(
      "td",
      `${className} ${changed ? "changed" : state}`,
      cell({ ...step, notes, repeats: line.repeats, alone: line.alone }),
    );
  });
  return [element("td", `sign ${state}`, sign), ...cells];
}
