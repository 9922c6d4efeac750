import { detail, present } from "./detail.js";
import { tally } from "./diff.js";
import { checkbox, comparing, element, fill, report, withTip } from "./dom.js";
import { SortedTable } from "./table.js";
import { count, duration, number, timeFlag } from "./words.js";

/** @import { Call, Row } from "./report" */
/** @import { Column } from "./table.js" */

/** The table of calls with its search, and below it the chosen call. */
export function overview() {
  const { rows } = report;
  const launching = rows.filter((row) => present(row).some(({ call }) => call.totals.kernels > 0));
  // Calls that launch nothing are mostly set-up, unless they are all that there is.
  let offered = launching.length > 0 ? launching : rows;
  /** @type {Row | undefined} */
  let chosen;
  const [place, status] = [element("div", ""), element("span", "status dim")];
  const search = Object.assign(element("input", ""), {
    type: "search",
    placeholder: "Search calls and kernels",
    ariaLabel: "Search calls and kernels",
  });

  /** @param {Row | undefined} row */
  const choose = (row) => {
    if (row !== chosen) fill(place, row && detail(row));
    chosen = row;
  };
  const table = new SortedTable(comparing ? comparisonColumns() : callColumns(), (node, row) => {
    node.tabIndex = 0;
    node.ariaCurrent = String(row === chosen);
    node.addEventListener("click", () => {
      for (const other of node.parentElement?.children ?? [])
        other.ariaCurrent = String(other === node);
      choose(row);
    });
    node.addEventListener("keydown", (event) => moveWithKeys(node, event));
  });
  const refresh = () => {
    const found = offered.filter(matcher(search.value));
    if (!chosen || !found.includes(chosen)) choose(mostTelling(found));
    table.show(found);
    status.textContent = `${number(found.length)} of ${count(rows.length, "distinct call")}`;
  };
  search.addEventListener("input", refresh);
  refresh();

  const others =
    offered !== rows &&
    offered.length < rows.length &&
    checkbox("calls without kernels", false, (all) => {
      offered = all ? rows : launching;
      refresh();
    });
  const rest = `Left out: ${count(report.rowsLeftOut, "call")} with less GPU time. Export with --only GLOB to choose, or with --call GLOB to regroup.`;
  return [
    element(
      "section",
      "calls card",
      element("div", "toolbar", search, others, status),
      table.node,
      report.rowsLeftOut > 0 && element("p", "dim", rest),
    ),
    place,
  ];
}

/**
 * A row whose steps differ if any do; then the one on most sides, with the most kernel time.
 * @param {Row[]} rows
 */
function mostTelling(rows) {
  const differing = rows.filter((row) => verdict(row) === "differ");
  /** @param {Row} row */
  const busy = (row) =>
    Math.max(...present(row).map(({ call }) => call.count * (call.busy?.median ?? 0)));
  return (differing.length > 0 ? differing : rows).toSorted(
    (a, b) => present(b).length - present(a).length || busy(b) - busy(a),
  )[0];
}

/**
 * @param {HTMLTableRowElement} node
 * @param {KeyboardEvent} event
 */
function moveWithKeys(node, event) {
  const target = { ArrowUp: node.previousSibling, ArrowDown: node.nextSibling, Enter: node }[
    event.key
  ];
  if (!(target instanceof HTMLElement)) return;
  event.preventDefault();
  target.focus();
  target.click();
}

/** Every word must be in a row's titles or in the names of its steps. @param {string} query */
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const names = report.texts.map((name) => name.toLowerCase());
  const tests = words.map((word) => {
    const hits = names.map((name) => name.includes(word));
    /** @param {Call | null} call */
    return (call) =>
      call?.title.toLowerCase().includes(word) ||
      call?.blocks.some(({ steps }) =>
        steps.some((step) => hits[step.name] || hits[step.fullName ?? step.name]),
      );
  });
  /** @param {Row} row */
  return (row) => tests.every((test) => row.calls.some(test));
}

/** @returns {Column<Row>} */
function titleColumn() {
  /** @param {Row} row */
  const title = (row) => [...new Set(present(row).map(({ call }) => call.title))].join("  →  ");
  return {
    heading: "call",
    className: "name",
    key: title,
    cell: (row) =>
      element("div", "label", withTip(title(row), element("span", "text", title(row)))),
  };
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
  const key = ({ calls: { [side]: call } }) => (call ? value(call) : undefined);
  /** @param {Row} row */
  const cell = (row) => {
    const figure = key(row);
    return figure !== undefined && element("span", figure === 0 ? "dim" : "", show(figure));
  };
  return { heading, key, cell };
}

function callColumns() {
  const kinds = /** @type {const} */ (["kernels", "memsets", "copies", "syncs"]);
  return [
    titleColumn(),
    figureColumn(0, "count", (call) => call.count),
    ...kinds.map((kind) => figureColumn(0, kind, (call) => call.totals[kind])),
    figureColumn(0, "span", (call) => call.span?.median, duration),
    figureColumn(0, "kernels busy", (call) => call.busy?.median, duration),
    figureColumn(0, "host", (call) => call.host?.median, duration),
  ];
}

/** @returns {Column<Row>[]} */
function comparisonColumns() {
  const sides = report.sides.flatMap(({ letter: mark }, side) => {
    /** @type {Column<Row>} */
    const change = {
      heading: "change",
      key: (row) => row.diffs[side]?.summary.span?.ratio,
      cell: (row) => timeFlag(row.diffs[side]?.summary.span),
    };
    return [
      { ...figureColumn(side, `${mark} count`, (call) => call.count), className: "group" },
      figureColumn(side, "kernels", (call) => call.totals.kernels),
      figureColumn(side, "syncs", (call) => call.totals.syncs),
      figureColumn(side, "span", (call) => call.span?.median, duration),
      ...(side > 0 ? [change] : []),
    ];
  });
  /** @param {Row} row */
  const cell = (row) => element("span", verdict(row) === "same" ? "dim" : "warning", verdict(row));
  return [titleColumn(), ...sides, { heading: "steps", className: "group", key: verdict, cell }];
}

/** @param {Row} row */
function verdict(row) {
  if (row.diffs.some((diff) => diff && tally(diff))) return "differ";
  if (row.calls.every(Boolean)) return "same";
  return `only ${present(row)
    .map(({ side }) => report.sides[side]?.letter)
    .join(", ")}`;
}
