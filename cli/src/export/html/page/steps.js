import { element, portion, withTip } from "./dom.js";
import { SortedTable } from "./table.js";
import { count, duration, nameOf, number, percent, spread } from "./words.js";

/** @import { Palette } from "./charts.js" */
/** @import { Call, Change, Step } from "./report" */
/** @import { Column } from "./table.js" */
/** @typedef {{ repeats: number, alone: boolean }} Repetition */
/** @typedef {Step & Repetition} Repeated */
/** @typedef {Column<Repeated> & { changes?: Change[] }} StepColumn */

/**
 * The columns that both a call's table and a diff have.
 * @param {Palette} palette
 * @returns {StepColumn[]}
 */
export function stepColumns(palette) {
  return [
    {
      heading: "step",
      className: "name",
      changes: ["arguments", "bytes", "cluster"],
      key: (step) => nameOf(step.name),
      cell: (step) => stepName(step, palette),
    },
    {
      heading: "grid",
      changes: ["grid"],
      key: (step) => step.grid?.value,
      cell: (step) => step.grid?.text,
    },
    {
      heading: "block",
      changes: ["block"],
      key: (step) => step.block?.value,
      cell: (step) => step.block?.text,
    },
    {
      heading: "regs",
      changes: ["registers"],
      key: (step) => step.registers,
      cell: (step) => step.registers?.toString(),
    },
    {
      heading: "shared",
      changes: ["shared"],
      key: (step) => step.shared?.value,
      cell: (step) => step.shared?.text,
    },
    { heading: "occupancy", key: (step) => step.occupancy, cell: occupancy },
    {
      heading: "median",
      key: (step) => step.time?.median,
      cell: ({ time }) => time && withTip(spread(time), element("span", "", duration(time.median))),
    },
  ];
}

/**
 * @param {Call} call
 * @param {Palette} palette
 */
export function stepTable(call, palette) {
  /** A host wait's time is not the GPU's. @param {Repeated} step */
  const share = ({ kind, time, repeats }) =>
    kind !== "sync" && time && call.span?.median
      ? Math.min(1, (time.median * repeats) / call.span.median)
      : null;
  const common = stepColumns(palette);
  /** @type {StepColumn[]} */
  const columns = [
    {
      heading: "#",
      className: "dim",
      key: (step) => step.number,
      cell: (step) => number(step.number),
    },
    ...common.slice(0, -1),
    { heading: "waves", key: (step) => step.waves, cell: (step) => step.waves?.toFixed(2) },
    {
      heading: "min",
      className: "dim",
      key: (step) => step.time?.min,
      cell: (step) => duration(step.time?.min),
    },
    ...common.slice(-1),
    {
      heading: "p95",
      className: "dim",
      key: (step) => step.time?.p95,
      cell: (step) => duration(step.time?.p95),
    },
    { heading: "share of span", key: share, cell: (step) => meter(share(step)) },
  ];
  const table = new SortedTable(columns);
  table.show(
    call.blocks.flatMap(({ steps, repeats }) =>
      steps.map((step) => ({ ...step, repeats, alone: steps.length === 1 })),
    ),
  );
  const rest = `${count(call.stepsLeftOut, "more step")}; launchtrace show --all lists them.`;
  return element("div", "steps", table.node, call.stepsLeftOut > 0 && element("p", "dim", rest));
}

/**
 * @param {Repeated} step
 * @param {Palette} palette
 */
function stepName(step, palette) {
  const name = nameOf(step.name) + (step.bytes ? `, ${step.bytes.text}` : "");
  const times = `×${number(step.repeats)}${step.alone ? "" : " in turn"}`;
  const notes = step.repeats > 1 ? [times, ...step.notes] : step.notes;
  return element(
    "div",
    "label",
    element("span", `swatch ${palette.classOf(step)}`),
    withTip(
      nameOf(step.fullName) || name,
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

/** @param {Step} step */
function occupancy(step) {
  const node = meter(step.occupancy);
  return node && withTip(`In theory; limited by ${step.limitedBy.join(", ")}`, node);
}

/** @param {number | null} fraction */
function meter(fraction) {
  if (fraction === null) return null;
  const level = element("span", "level");
  level.style.width = portion(fraction);
  return element("span", "", percent(fraction), element("span", "meter", level));
}
