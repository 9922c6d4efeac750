import { element } from "#dom";
import { textTable } from "#table";
import { count, duration, number, spanChange, usualRange } from "#words";

/** @import { Call, Diff } from "./report" */

/**
 * @param {Call} call
 * @param {Diff | undefined} diff From the baseline, whose phases may pair with the call's.
 */
export function phaseTable(call, diff) {
  const phases = call.phases ?? [];
  const grids = phases.map((phase) => phase.largest_grid?.join("×").replace(/(×1)+$/, ""));
  const hasGrids = new Set(grids).size > 1;
  const doubts = diff?.phase_doubts ?? [];
  const headings = ["phase", "count", "span", "spread"];
  if (hasGrids) headings.push("largest grid");
  if (doubts.length > 0) headings.push("change");
  const rows = phases.map(({ count: instances, span_ns }, at) => [
    number(at + 1),
    number(instances),
    duration(span_ns?.median),
    span_ns && usualRange(span_ns),
    ...(hasGrids ? [grids[at]] : []),
    ...(doubts.length > 0 ? [spanChange(diff?.phases?.[at]?.span, doubts[at])] : []),
  ]);
  const rest = `${count(call.phases_left_out, "later phase")}; launchtrace show --all lists them. `;
  const note = `${call.phases_left_out > 0 ? rest : ""}The times below are over all phases.`;
  return element("div", "phases", textTable(headings, rows), element("p", "dim", note));
}
