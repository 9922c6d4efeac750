import { element, portion, withTip } from "#dom";
import { count, duration, number } from "#words";

/** @import { Histogram, Text } from "./report" */

/** The colours that charts.css has for kernels. */
const COLOURS = 12;

/** Gives each kernel of one view a colour, in order of appearance. */
export class Palette {
  /** @type {Map<Text, number>} */
  #colours = new Map();

  /** @param {{ kind: string, name: Text }} step */
  classOf({ kind, name }) {
    if (kind !== "kernel") return kind;
    if (!this.#colours.has(name)) this.#colours.set(name, this.#colours.size % COLOURS);
    return `kernel colour${this.#colours.get(name)}`;
  }
}

/** @param {Histogram} histogram */
export function histogramChart({ on_gpu, stats, limit, bins, beyond }) {
  if (stats.samples < 2) return null;
  const [tallest, width] = [Math.max(...bins), (limit - stats.min) / bins.length];
  const bars = bins.map((instances, at) => {
    const bar = element("div", instances > 0 ? "bin filled" : "bin");
    bar.style.height = portion(instances / tallest);
    return withTip(
      `${count(instances, "instance")} near ${duration(stats.min + (at + 0.5) * width)}`,
      bar,
    );
  });
  const caption = [
    `${on_gpu ? "Span" : "Host time"} of ${count(stats.samples, "instance")}`,
    stats.first !== null && `the first, ${duration(stats.first)}, is left out`,
  ];
  const tail = beyond > 0 ? `, then ${number(beyond)} up to ${duration(stats.max)}` : "";
  return element(
    "figure",
    "",
    element("figcaption", "dim", caption.filter(Boolean).join(" · ")),
    element("div", "histogram", ...bars),
    element(
      "div",
      "between dim",
      element("span", "", duration(stats.min)),
      element("span", "", duration(limit) + tail),
    ),
  );
}
