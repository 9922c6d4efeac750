import { element, portion, report } from "#dom";
import { SortedTable } from "#table";
import { breakable, count, number, spread, textOf } from "#words";

/** @import { Palette } from "#charts" */
/** @import { Call, Change, Figure, Step } from "./report" */
/** @import { Column } from "#table" */
/** @typedef {{ repeats: number, alone: boolean }} Repetition */
/** @typedef {Step & Repetition} Repeated */
/** @typedef {Column<Repeated> & { changes: (Change | null)[], in_diff: boolean }} StepColumn */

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
    in_diff: true,
    key: (step) => textOf(step.name),
    cell: (step) => stepName(step, palette),
  };
  const figures = report.columns.flatMap(({ heading, in_diff, if_measured, states }, at) => {
    /** @param {Step} step */
    const key = (step) => step.figures[at]?.value ?? null;
    if (if_measured && steps.every((step) => key(step) === null)) return [];
    /** @param {Step} step */
    const cell = (step) => figureOf(step.figures[at]);
    return [{ heading, in_diff, changes: [states], key, cell }];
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
    {
      heading: "#",
      className: "dim",
      key: (step) => step.position,
      cell: (step) => number(step.position + 1),
    },
    ...stepColumns(steps, palette),
  ];
  const table = new SortedTable(columns, { items: steps });
  const rest = `${count(call.steps_left_out, "more step")}; launchtrace show --all lists them.`;
  return element("div", "steps", table.node, call.steps_left_out > 0 && element("p", "dim", rest));
}

/**
 * A step's name, which opens to all that has no column.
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
  summary.dataset.step = String(step.position + 1);
  const node = element("details", "", summary);
  summary.addEventListener("click", () => node.append(stepFacts(step)), { once: true });
  return node;
}

/** @param {Step} step */
function stepFacts({ name, full_name, limited_by, time_ns }) {
  const facts = {
    "occupancy limited by": textOf(limited_by),
    time: time_ns && spread(time_ns),
    "full name": textOf(full_name ?? name),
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

/** @param {Figure | null | undefined} figure */
function figureOf(figure) {
  const level = figure?.is_fraction && element("span", "level");
  if (level) level.style.width = portion(figure.value ?? 0);
  return element(
    "span",
    "",
    figure && textOf(figure.text),
    level && element("span", "meter", level),
  );
}
