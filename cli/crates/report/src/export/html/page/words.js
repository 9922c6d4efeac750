import { element, report } from "#dom";

/** @import { Stats, Text, TimeChange } from "./report" */

/** @param {Text | null} name */
export function textOf(name) {
  return name === null ? "" : (report.texts[name] ?? "");
}

/** Lets a line break between the words of a name. @param {string} name */
export function breakable(name) {
  return name
    .split(/(?=<)|(?<=::|_)|(?<=[a-z])(?=[A-Z])/)
    .flatMap((part) => [part, element("wbr", "")])
    .slice(0, -1);
}

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en-US");
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** In the units of the terminal's reports. @param {number | null | undefined} ns */
export function duration(ns) {
  if (ns === null || ns === undefined) return "";
  if (ns > 0 && ns < 50) return "<0.1 µs";
  if (ns < 999_950) return `${(ns / 1e3).toFixed(1)} µs`;
  if (ns < 999_950_000) return `${(ns / 1e6).toFixed(ns < 99_995_000 ? 2 : 1)} ms`;
  return `${(ns / 1e9).toFixed(2)} s`;
}

/** @param {number} fraction */
function percent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}

/** @param {Stats} stats */
export function spread({ min, median, p95, max, first, samples }) {
  const parts = Object.entries({ min, median, p95, max, first }).filter(([, ns]) => ns !== null);
  return `${parts.map(([name, ns]) => `${name} ${duration(ns)}`).join(", ")}; ${count(samples, "sample")}`;
}

/** @param {Stats} stats */
export function usualRange({ min, p95 }) {
  return `${duration(min)} to ${duration(p95)} (p95)`;
}

/** `+23%`, if the change is beyond the spread. @param {TimeChange | null | undefined} change */
export function timeFlag(change) {
  if (change?.trend !== "faster" && change?.trend !== "slower") return null;
  const faster = change.trend === "faster";
  // Rounding must not say that the time has gone.
  const size = percent(faster ? Math.min(0.99, 1 - change.ratio) : change.ratio - 1);
  // A percentage does not tell 44 times from 201.
  const factor = faster ? 1 / change.ratio : change.ratio;
  const times = factor >= 10 && ` (${number(Math.round(factor))}× ${change.trend})`;
  return element("span", faster ? "good" : "bad", `${faster ? "−" : "+"}${size}`, times);
}

/**
 * The change in a span, or why none is given.
 * @param {TimeChange | null | undefined} change
 * @param {string | null | undefined} doubt
 */
export function spanChange(change, doubt) {
  return timeFlag(change) ?? element("span", "dim", doubt);
}
