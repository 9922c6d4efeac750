import { button, element, fill, letter, report } from "#dom";
import { endings, failureOf, problemsOf } from "#ending";
import { Overview } from "#overview";
import { count } from "#words";

/** @import { Finding } from "./report" */

/** Problems that are spelled out before the rest is folded away. */
const PROBLEMS_SHOWN = 6;

function header() {
  const sides = report.sides.map((recording, side) => {
    const { label, facts, main_loop, notes, complete } = recording;
    const failure = failureOf(recording);
    // The counts of a run that failed can be whole, and that must not read as a success.
    const counts = !complete
      ? element("span", "bad", "NOT COMPLETE")
      : failure
        ? "counts complete"
        : element("span", "good", "complete");
    const failed = failure ? [element("strong", "bad", failure), " · "] : [];
    return element(
      "div",
      "side",
      element("h1", "", letter(side), label),
      element("p", "dim", `${facts.join(" · ")} · `, ...failed, counts),
      ...[main_loop, ...notes].map((remark) => remark && element("p", "", remark)),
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

/** @param {Finding} finding */
function findingLine({ side, id, level, call, path, count, message }) {
  const place = call === null ? "" : ` in ${[...path, call].join(" › ")}`;
  const lead = element("strong", "", `${level}: ${id}${place}, ×${count}: `);
  return element("p", level === "error" ? "problem grave" : "problem", letter(side), lead, message);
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
  lines.unshift(...report.findings.map(findingLine));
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
  ...(overview?.nodes ?? [element("p", "card", "There are no calls to show.")]),
  element(
    "footer",
    "dim",
    `launchtrace ${report.version} · Times are medians over instances. “Occupancy” is theoretical.`,
  ),
);
overview?.draw();
