import { element, fill, letter } from "#dom";
import { oneStop } from "#keys";
import { stepColumns } from "#steps";
import { number, timeFlag } from "#words";

/** @import { Palette } from "#charts" */
/** @import { Diff, StepPair } from "./report" */
/** @import { Repetition, StepColumn } from "#steps" */
/** @typedef {StepPair & Repetition} Half */

/** `6 removed, 8 added`, or nothing if the calls agree. @param {Diff} diff */
export function tally({ removed, added, changed, beside_steps }) {
  const present = Object.entries({ removed, added, changed }).filter(([, steps]) => steps > 0);
  const counts = present.map(([what, steps]) => `${number(steps)} ${what}`).join(", ");
  return [counts, ...beside_steps].filter(Boolean).join("; ");
}

/** Lays the diff on the page out for the width that it has. */
export let fitDiff = () => {};
addEventListener("resize", () => fitDiff());

/**
 * The sides face each other if both fit, and otherwise take turns in one column.
 * @param {Diff} diff
 * @param {[number, number]} sides
 * @param {Palette} palette
 */
export function diffTable(diff, sides, palette) {
  const lines = diff.blocks.flatMap(({ steps, repeats }) =>
    steps.map((line) => ({ ...line, repeats, alone: steps.length === 1 })),
  );
  const steps = lines.flatMap((line) => [line.old ?? [], line.new ?? []].flat());
  const columns = stepColumns(steps, palette).filter((column) => column.in_diff);
  const view = element("div", "scroll");
  const stopAt = oneStop(view, "summary");
  let width = 0;
  fitDiff = () => {
    // A phone resizes its window as it scrolls, which must not close what is open.
    if (view.clientWidth === width) return;
    const overflows = () => view.scrollWidth > view.clientWidth;
    fill(view, twoColumns(lines, columns));
    if (overflows()) fill(view, oneColumn(lines, columns, sides));
    if (overflows()) view.firstElementChild?.classList.add("wrapped");
    width = view.clientWidth;
    stopAt();
  };
  const notes = [
    lines.some((line) => line.changes.includes("arguments")) &&
      "* With other template arguments; open the step for its full name.",
    lines.some((line) => line.time) &&
      "A step's change in time is given only if it is beyond the spread.",
    diff.only_differences && "The calls are long, so only steps that differ are listed.",
    diff.is_cut && "More steps differ; launchtrace compare --all lists them.",
    diff.approximate && "They were too long to align at once, so a shorter diff may exist.",
  ].filter(Boolean);
  return element("div", "diff", view, notes.length > 0 && element("p", "dim", notes.join(" ")));
}

/** @param {StepColumn[]} columns */
function headingsOf(columns) {
  return [
    element("th", "sign"),
    ...columns.map(({ className = "", heading }) => element("th", className, heading)),
  ];
}

/**
 * @param {HTMLElement[]} headings
 * @param {HTMLElement[][]} rows
 */
function plainTable(headings, rows) {
  const head = element("thead", "", element("tr", "", ...headings, element("th", "")));
  const body = element("tbody", "", ...rows.map((cells) => element("tr", "", ...cells)));
  return element("table", "", head, body);
}

/**
 * @param {Half[]} lines
 * @param {StepColumn[]} columns
 */
function twoColumns(lines, columns) {
  const rows = sideBySide(lines).map(([left, right]) => [
    ...cellsOf(left, "old", columns),
    ...cellsOf(right, "new", columns),
    element("td", "", timeFlag(right?.time)),
  ]);
  return plainTable([...headingsOf(columns), ...headingsOf(columns)], rows);
}

/**
 * A kept step has a row for each side.
 * @param {Half[]} lines
 * @param {StepColumn[]} columns
 * @param {[number, number]} sides
 */
function oneColumn(lines, columns, [first, second]) {
  /**
   * @param {Half} line
   * @param {"old" | "new"} half
   */
  const row = (line, half) => [
    element("td", "whose", letter(half === "old" ? first : second)),
    ...cellsOf(line, half, columns),
    element("td", "", half === "new" && timeFlag(line.time)),
  ];
  const halves = /** @type {const} */ (["old", "new"]);
  const rows = lines.flatMap((line) => halves.filter((it) => line[it]).map((it) => row(line, it)));
  const table = plainTable([element("th", ""), ...headingsOf(columns)], rows);
  table.className = "stacked";
  return table;
}

/**
 * A kept step faces itself, and between two of those the removed steps face the added ones.
 * @param {Half[]} lines
 */
function sideBySide(lines) {
  /** @type {[Half | undefined, Half | undefined][]} */
  const rows = [];
  /** @type {[Half[], Half[]]} */
  const [removed, added] = [[], []];
  const flush = () => {
    while (removed.length + added.length > 0) rows.push([removed.shift(), added.shift()]);
  };
  for (const line of lines) {
    if (line.old && line.new) {
      flush();
      rows.push([line, line]);
    } else {
      (line.old ? removed : added).push(line);
    }
  }
  flush();
  return rows;
}

/**
 * @param {Half | undefined} line
 * @param {"old" | "new"} side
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
  const state = line.old && line.new ? "kept" : line.status;
  const sign = { removed: "−", added: "+", changed: "~", same: "" }[line.status];
  const star = side === "new" && line.changes.includes("arguments") ? ["*"] : [];
  const notes = [...new Set([...step.notes, ...star])];
  const cells = columns.map(({ className = "", heading, changes, cell }) => {
    const changed = line.changes.some((change) => changes.includes(change));
    const node = element(
      "td",
      `${className} ${changed ? "changed" : state}`,
      cell({ ...step, notes, repeats: line.repeats, alone: line.alone }),
    );
    // Wrapped rows have no headings above them.
    if (!className && node.textContent) node.dataset.heading = heading;
    return node;
  });
  return [element("td", `sign ${state}`, sign), ...cells];
}
