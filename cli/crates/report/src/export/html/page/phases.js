import { element } from "./dom.js";
import { textTable } from "./table.js";
import { count, duration, number, spanChange, usualRange } from "./words.js";

/** @import { Phases, Verdict } from "./report" */

/**
 * @param {Phases} phases
 * @param {Verdict[]} changes From the baseline's phases, if they pair with these.
 */
export function phaseTable({ count: all, first }, changes) {
  const hasGrids = first.some((phase) => phase.largestGrid !== first[0]?.largestGrid);
  const headings = ["phase", "count", "span", "spread"];
  if (hasGrids) headings.push("largest grid");
  if (changes.length > 0) headings.push("change");
  const rows = first.map(({ count: instances, span, largestGrid }, at) => [
    number(at + 1),
    number(instances),
    duration(span?.median),
    span && usualRange(span),
    ...(hasGrids ? [largestGrid] : []),
    ...changes.slice(at, at + 1).map(spanChange),
  ]);
  const rest = `${count(all - first.length, "later phase")}; launchtrace show --all lists them. `;
  const note = `${all > first.length ? rest : ""}The times below are over all phases.`;
  return element("div", "phases", textTable(headings, rows), element("p", "dim", note));
}
