import { element, letter, report } from "#dom";
import { textTable } from "#table";

/** @import { Side } from "./report" */

/** The most faults that head the page. Any others are among its problems. */
const FAULTS_SHOWN = 3;

/** A side's problems with their texts: the faults that head the page, and the rest. @param {Side} side */
export function problemsOf({ problems, problem_texts }) {
  const all = problems.map((problem, at) => ({ ...problem, text: problem_texts[at] }));
  const faults = all.filter(({ kind }) => kind === "device_fault").slice(0, FAULTS_SHOWN);
  return { faults, others: all.filter((problem) => !faults.includes(problem)) };
}

/** How a run failed, in a few words. A program may survive a fault and exit with 0. @param {Side} side */
export function failureOf(side) {
  return [problemsOf(side).faults.length > 0 && "GPU fault", side.ending]
    .filter(Boolean)
    .join(", ");
}

/** For each side that crashed: what happened, and the last launches of each stream. */
export function endings() {
  return report.sides.map((side, index) => {
    const [heading, [columns = [], ...rows]] = side.last_launches;
    const causes = problemsOf(side).faults.map((fault) => fault.text);
    if (causes.length === 0 && rows.length > 0 && side.ending)
      causes.push(`the program ended: ${side.ending}`);
    if (causes.length === 0) return null;
    return element(
      "section",
      "crash card",
      ...causes.map((cause) => element("h2", "bad", letter(index), cause)),
      rows.length > 0 && element("p", "dim", heading),
      rows.length > 0 && textTable(columns, rows),
    );
  });
}
