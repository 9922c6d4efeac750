import { element, fill, letter } from "./dom.js";
import { oneStop } from "./keys.js";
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
  const lines = diff.blocks.flatMap(({ lines, repeats }) =>
    lines.map((line) => ({ ...line, repeats, alone: lines.length === 1 })),
  );
  const steps = lines.flatMap((line) => [line.before ?? [], line.after ?? []].flat());
  const columns = stepColumns(steps, palette).filter((column) => column.inDiff);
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
    lines.some((line) => line.otherTypes) &&
      "* With other template arguments; open the step for its full name.",
    lines.some((line) => line.time) &&
      "A step's change in time is given only if it is beyond the spread.",
    diff.onlyDifferences && "The calls are long, so only steps that differ are listed.",
    diff.cut && "More steps differ; launchtrace compare --all lists them.",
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
    ...cellsOf(left, "before", columns),
    ...cellsOf(right, "after", columns),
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
   * @param {"before" | "after"} half
   */
  const row = (line, half) => [
    element("td", "whose", letter(half === "before" ? first : second)),
    ...cellsOf(line, half, columns),
    element("td", "", half === "after" && timeFlag(line.time)),
  ];
  const halves = /** @type {const} */ (["before", "after"]);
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
    if (line.before && line.after) {
      flush();
      rows.push([line, line]);
    } else {
      (line.before ? removed : added).push(line);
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
  const isChanged = line.changes.length + line.attributes.length > 0;
  const sign = { removed: "−", added: "+", kept: isChanged && "~" }[state];
  const news = side === "after" ? [...line.attributes, ...(line.otherTypes ? ["*"] : [])] : [];
  const notes = [...new Set([...step.notes, ...news])];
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
