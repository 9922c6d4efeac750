import { button, element, fill, letter, report } from "./dom.js";
import { endings } from "./ending.js";
import { Overview } from "./overview.js";
import { count } from "./words.js";

/** Problems that are spelled out before the rest is folded away. */
const PROBLEMS_SHOWN = 6;

function header() {
  const sides = report.sides.map(({ label, facts, remarks, failure, complete }, side) => {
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
      ...remarks.map((remark) => element("p", "", remark)),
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

/** Those that affect the counts come first. */
function problemList() {
  const { sides, warnings } = report;
  const problems = sides.flatMap((it, side) =>
    it.problems.map((problem) => ({ ...problem, side })),
  );
  problems.sort((a, b) => Number(b.affectsCounts) - Number(a.affectsCounts));
  const lines = problems.map(({ side, text, affectsCounts }) =>
    element(
      "p",
      affectsCounts ? "problem grave" : "problem",
      letter(side),
      element("strong", "", affectsCounts ? "Not complete: " : "Note: "),
      text,
    ),
  );
  const rest = lines.splice(PROBLEMS_SHOWN);
  const more = element(
    "details",
    "",
    element("summary", "dim", count(rest.length, "more problem")),
  );
  for (const line of rest) more.append(line);
  const cautions = warnings.map((text) =>
    element("p", "problem", element("strong", "", "Warning: "), text),
  );
  return (
    lines.length + cautions.length > 0 &&
    element("section", "problems", ...lines, rest.length > 0 && more, ...cautions)
  );
}

document.title = `${report.sides.map((side) => side.label).join(" against ")} · launchtrace`;
const overview = report.rows.length > 0 ? new Overview() : null;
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
