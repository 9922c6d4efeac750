import { element, portion, report } from "./dom.js";
import { SortedTable } from "./table.js";
import { count, number, spread, textOf } from "./words.js";

/** @import { Palette } from "./charts.js" */
/** @import { Call, Change, Figure, Step } from "./report" */
/** @import { Column } from "./table.js" */
/** @typedef {{ repeats: number, alone: boolean }} Repetition */
/** @typedef {Step & Repetition} Repeated */
/** @typedef {Column<Repeated> & { changes: (Change | null)[], inDiff: boolean }} StepColumn */

/**
 * The name, then the figures that a table of these steps has.
 * @param {Step[]} steps
 * @param {Palette} palette
 * @returns {StepColumn[]}
 */
export function stepColumns(steps, palette) {
  /** @type {StepColumn} */
  const name = {
    heading: "step",
    className: "name",
    changes: ["arguments", "bytes", "cluster"],
    inDiff: true,
    key: (step) => textOf(step.name),
    cell: (step) => stepName(step, palette),
  };
  const figures = report.columns.flatMap(({ heading, inDiff, ifMeasured, states }, at) => {
    /** @param {Step} step */
    const key = (step) => step.figures[at]?.value ?? null;
    if (ifMeasured && steps.every((step) => key(step) === null)) return [];
    /** @param {Step} step */
    const cell = (step) => figureOf(step.figures[at]);
    return [{ heading, inDiff, changes: [states], key, cell }];
  });
  return [name, ...figures];
}

/**
 * @param {Call} call
 * @param {Palette} palette
 */
export function stepTable(call, palette) {
  const steps = call.blocks.flatMap(({ steps, repeats }) =>
    steps.map((step) => ({ ...step, repeats, alone: steps.length === 1 })),
  );
  /** @type {Column<Repeated>[]} */
  const columns = [
    { heading: "#", className: "dim", key: (it) => it.number, cell: (it) => number(it.number) },
    ...stepColumns(steps, palette),
  ];
  const table = new SortedTable(columns, { items: steps });
  const rest = `${count(call.stepsLeftOut, "more step")}; launchtrace show --all lists them.`;
  return element("div", "steps", table.node, call.stepsLeftOut > 0 && element("p", "dim", rest));
}

/**
 * It opens to all that has no column.
 * @param {Repeated} step
 * @param {Palette} palette
 */
function stepName(step, palette) {
  const name = textOf(step.name);
  const times = `×${number(step.repeats)}${step.alone ? "" : " in turn"}`;
  const notes = step.repeats > 1 ? [times, ...step.notes] : step.notes;
  const text = element("span", step.kind === "kernel" ? "text" : "text dim", ...breakable(name));
  const line = step.source !== null && element("span", "source dim", textOf(step.source));
  const summary = element(
    "summary",
    "label",
    element("span", `swatch ${palette.classOf(step)}`),
    element("span", "named", text, ...notes.map((note) => element("span", "tag", note)), line),
  );
  const node = element("details", "", summary);
  summary.addEventListener("click", () => node.append(stepFacts(step)), { once: true });
  return node;
}

/** @param {Step} step */
function stepFacts({ name, fullName, limitedBy, time }) {
  const facts = {
    "occupancy limited by": textOf(limitedBy),
    time: time && spread(time),
    "full name": textOf(fullName ?? name),
  };
  const known = Object.entries(facts).filter(([, text]) => text);
  return element(
    "dl",
    "facts",
    ...known.map(([what, text]) =>
      element("div", "", element("dt", "dim", `${what} `), element("dd", "", text)),
    ),
  );
}

/** Lets a line break before template arguments. @param {string} name */
function breakable(name) {
  return name
    .split(/(?=<)/)
    .flatMap((part) => [part, element("wbr", "")])
    .slice(0, -1);
}

/** @param {Figure | null | undefined} figure */
function figureOf(figure) {
  const level = figure?.isFraction && element("span", "level");
  if (level) level.style.width = portion(figure.value ?? 0);
  return element(
    "span",
    "",
    figure && textOf(figure.text),
    level && element("span", "meter", level),
  );
}
