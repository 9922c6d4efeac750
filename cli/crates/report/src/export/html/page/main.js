import { button, comparing, element, fill, letter, report } from "#dom";
import { endings, failureOf, problemsOf } from "#ending";
import { Overview } from "#overview";
import { textTable } from "#table";
import { count } from "#words";

/** @import { Finding } from "./report" */

/** Problems that are spelled out before the rest is folded away. */
const PROBLEMS_SHOWN = 6;

function header() {
  const sides = report.sides.map((recording, side) => {
    const { label, facts, remarks, complete } = recording;
    const failure = failureOf(recording);
    // The counts of a run that failed can be whole, and that must not read as a success.
    const counts = !complete
      ? element("span", "bad", "NOT COMPLETE")
      : failure
        ? "counts complete"
        : element("span", "good", "complete");
    const failed = failure ? [element("strong", "bad", failure), " · "] : [];
    const isBaseline = side === 0 && comparing;
    return element(
      "div",
      "side",
      element("h1", "", letter(side), label, " ", isBaseline && element("span", "tag", "baseline")),
      element("p", "dim", `${facts.join(" · ")} · `, ...failed, counts),
      ...remarks.map((remark) => element("p", "remark", remark)),
    );
  });
  return element("header", "", ...sides, button("Light / dark", switchTheme));
}

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

/**
 * @param {Finding} finding
 * @param {number} index
 */
function findingLine({ side, level, step, message }, index) {
  const { heading = "", row = null } = report.finding_links[index] ?? {};
  const place = row === null ? heading : element("a", "", heading);
  if (place instanceof HTMLAnchorElement)
    place.href = `#call=${Number(row) + 1}&step=${report.sides[side]?.letter}${step ?? ""}`;
  const lead = element("strong", "", `${level}: `, place, ": ");
  return element("p", level === "error" ? "problem grave" : "problem", letter(side), lead, message);
}

/** Each side's host waits by line: the first few of a Python program, and all of them behind a click. */
function waitTables() {
  return report.sides.map(({ leading_waits, waits }, side) => {
    const [leading, all] = [leading_waits, waits].map(
      ([headings = [], ...rows]) => rows.length > 0 && textTable(headings, rows),
    );
    const summary = element("summary", "dim", letter(side), "All host waits");
    return all && element("section", "waits", leading, element("details", "", summary, all));
  });
}

/** The findings, problems and warnings. Problems that affect the counts come first. */
function problemList() {
  const { sides, warnings } = report;
  const problems = sides.flatMap((recording, side) =>
    problemsOf(recording).others.map((problem) => ({ ...problem, side })),
  );
  problems.sort((a, b) => Number(b.affects_counts) - Number(a.affects_counts));
  const lines = problems.map(({ side, text, affects_counts }) =>
    element(
      "p",
      affects_counts ? "problem grave" : "problem",
      letter(side),
      element("strong", "", affects_counts ? "Not complete: " : "Note: "),
      text,
    ),
  );
  const grave = problems.filter((problem) => problem.affects_counts).length;
  lines.splice(grave, 0, ...report.findings.map(findingLine));
  const rest = lines.splice(PROBLEMS_SHOWN);
  const more = element(
    "details",
    "",
    element("summary", "dim", count(rest.length, "more problem")),
  );
  for (const line of rest) more.append(line);
  const cautions = warnings.map(({ message }) =>
    element("p", "problem", element("strong", "", "Warning: "), message),
  );
  if (report.loose_waits)
    cautions.unshift(
      element("p", "problem", element("strong", "", "Differs: "), report.loose_waits),
    );
  return (
    lines.length + cautions.length > 0 &&
    element("section", "problems", ...lines, rest.length > 0 && more, ...cautions)
  );
}

document.title = `${report.sides.map((side) => side.label).join(" against ")} · launchtrace`;
const overview = report.calls.length > 0 ? new Overview() : null;
fill(
  document.body,
  header(),
  ...endings(),
  problemList(),
  ...waitTables(),
  ...(overview?.nodes ?? [element("p", "card", "There are no calls to show.")]),
  element(
    "footer",
    "dim",
    `launchtrace ${report.version} · Times are medians over instances. “Occupancy” is theoretical.`,
  ),
);
overview?.draw();
