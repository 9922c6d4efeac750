import { element, portion, report, withTip } from "./dom.js";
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
    const cell = (step) => withTip(tipOf(step, heading), figureOf(step.figures[at]));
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
  const table = new SortedTable(columns);
  table.show(steps);
  const rest = `${count(call.stepsLeftOut, "more step")}; launchtrace show --all lists them.`;
  return element("div", "steps", table.node, call.stepsLeftOut > 0 && element("p", "dim", rest));
}

/**
 * @param {Repeated} step
 * @param {Palette} palette
 */
function stepName(step, palette) {
  const name = textOf(step.name);
  const times = `×${number(step.repeats)}${step.alone ? "" : " in turn"}`;
  const notes = step.repeats > 1 ? [times, ...step.notes] : step.notes;
  return element(
    "div",
    "label",
    element("span", `swatch ${palette.classOf(step)}`),
    withTip(
      textOf(step.fullName) || name,
      element("span", step.kind === "kernel" ? "text" : "text dim", ...breakable(name)),
    ),
    ...notes.map((note) => element("span", "tag", note)),
  );
}

/** Lets a line break before template arguments. @param {string} name */
function breakable(name) {
  return name
    .split(/(?=<)/)
    .flatMap((part) => [part, element("wbr", "")])
    .slice(0, -1);
}

/**
 * @param {Step} step
 * @param {string} heading
 */
function tipOf({ limitedBy, time }, heading) {
  if (heading === "occupancy") return `In theory; limited by ${textOf(limitedBy)}`;
  return heading === "median" && time ? spread(time) : "";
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
