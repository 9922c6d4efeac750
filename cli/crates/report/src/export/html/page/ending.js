import { element, letter, report } from "./dom.js";
import { textTable } from "./table.js";

/** For each side that crashed: what happened, and the last launches of each stream. */
export function endings() {
  return report.sides.map(({ crash }, side) => {
    if (!crash) return null;
    const { causes, heading, columns, rows } = crash;
    return element(
      "section",
      "crash card",
      ...causes.map((cause) => element("h2", "bad", letter(side), cause)),
      rows.length > 0 && element("p", "dim", heading),
      rows.length > 0 && textTable(columns, rows),
    );
  });
}
