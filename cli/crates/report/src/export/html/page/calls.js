import { diffTo, present } from "#detail";
import { tally } from "#diff";
import { comparing, element, report } from "#dom";
import { breakable, duration, number, spanChange } from "#words";

/** @import { Call, Row } from "./report" */
/** @import { Column } from "#table" */

/** @returns {Column<Row>[]} */
export function callColumns() {
  /** @param {Row} row */
  const title = (row) => [...new Set(present(row).map(({ call }) => call.title))].join(" → ");
  /** @type {Column<Row>} */
  const name = {
    heading: "call",
    className: "name",
    key: title,
    cell: (row) => {
      const distinction = present(row).find(({ call }) => call.distinction)?.call.distinction;
      const text = element("span", "text", ...breakable(title(row)));
      return element(
        "span",
        "named",
        text,
        distinction && element("span", "source dim", distinction),
      );
    },
  };
  return [name, ...(comparing ? comparisonColumns() : singleColumns())];
}

/**
 * @param {number} side
 * @param {string} heading
 * @param {(call: Call) => number | undefined} value
 * @param {(value: number) => string} show
 * @returns {Column<Row>}
 */
function figureColumn(side, heading, value, show = number) {
  /** @param {Row} row */
  const key = ({ sides: { [side]: call } }) => (call ? value(call) : undefined);
  /** @param {Row} row */
  const cell = (row) => {
    const figure = key(row);
    return figure !== undefined && element("span", figure === 0 ? "dim" : "", show(figure));
  };
  return { heading, key, cell };
}

/** @param {number} side @returns {Column<Row>} */
function spanColumn(side) {
  const { heading, key } = figureColumn(side, "span", (call) => call.span_ns?.median);
  return { heading, key, cell: (row) => row.sides[side]?.span };
}

function singleColumns() {
  const kinds = /** @type {const} */ (["kernels", "memsets", "copies", "syncs"]);
  return [
    figureColumn(0, "count", (call) => call.count),
    spanColumn(0),
    ...kinds.map((kind) => figureColumn(0, kind, (call) => call[kind])),
    figureColumn(0, "kernels busy", (call) => call.busy_ns?.median, duration),
    figureColumn(0, "host", (call) => call.host_ns?.median, duration),
  ];
}

/** @returns {Column<Row>[]} */
function comparisonColumns() {
  /** @type {Column<Row>[]} */
  const changes = report.sides.map(({ letter: mark }, side) => ({
    heading: `${mark} against ${report.sides[0]?.letter}`,
    className: "change",
    key: (row) => diffTo(row, side)?.span?.ratio,
    cell: (row) => changeCell(row, side),
  }));
  const sides = report.sides.flatMap(({ letter: mark }, side) => [
    { ...figureColumn(side, `${mark} count`, (call) => call.count), className: "group" },
    figureColumn(side, "kernels", (call) => call.kernels),
    figureColumn(side, "syncs", (call) => call.syncs),
    spanColumn(side),
  ]);
  /** @param {Row} row */
  const cell = (row) => element("span", verdict(row) === "same" ? "dim" : "warning", verdict(row));
  // The verdicts come first, so that they are in view in a narrow window.
  return [{ heading: "steps", key: verdict, cell }, ...changes.slice(1), ...sides];
}

/**
 * A call that the first side lacks is measured against the first side that has it.
 * @param {Row} row
 * @param {number} side
 */
function changeCell(row, side) {
  const [diff, baseline] = [diffTo(row, side), present(row)[0]?.side ?? 0];
  if (!diff) {
    const lacking = report.sides[row.sides[side] ? 0 : side];
    return element("span", "dim", `not in ${lacking?.letter}`);
  }
  const from = baseline > 0 && element("span", "tag", `from ${report.sides[baseline]?.letter}`);
  const phase =
    diff.phase_doubts.length > 0 && !diff.doubt && element("span", "dim", " in a phase");
  return element("span", "", spanChange(diff.span, diff.doubt), phase, from && " ", from);
}

/** @param {Row} row */
export function verdict(row) {
  if (row.diffs.some(tally)) return "differ";
  if (row.sides.every(Boolean)) return "same";
  return `only ${present(row)
    .map(({ side }) => report.sides[side]?.letter)
    .join(", ")}`;
}
