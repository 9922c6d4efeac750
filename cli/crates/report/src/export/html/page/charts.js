import { element, portion, withTip } from "#dom";
import { oneStop } from "#keys";
import { count, duration, number, textOf } from "#words";

/** @import { Histogram, Mark, Text, Timeline } from "./report" */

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

/**
 * @param {Timeline} timeline
 * @param {number} instances How many the call has.
 * @param {number} length The time that the full width stands for.
 * @param {Palette} palette
 */
export function timelineChart(timeline, instances, length, palette) {
  const lanes = [...new Set(timeline.marks.map((mark) => mark.lane))];
  lanes.sort((a, b) => textOf(a).localeCompare(textOf(b), "en", { numeric: true }));
  const rows = lanes.flatMap((lane) => {
    const marks = timeline.marks.filter((mark) => mark.lane === lane);
    const tracks = apart(marks).map((track) =>
      element("div", "track", ...track.map((mark) => markOf(mark, length, palette))),
    );
    return [element("div", "lane dim", textOf(lane)), element("div", "tracks", ...tracks)];
  });
  const head = Math.min(
    0,
    ...timeline.marks.filter((mark) => mark.kind === "sync").map((mark) => mark.start),
  );
  const caption = [
    instances > 1
      ? `Instance ${number(timeline.instance)} of ${number(instances)}, the median`
      : "The only instance",
    -head > 0.05 * timeline.length && `the host began waiting ${duration(-head)} earlier`,
    timeline.untimed > 0 && `${count(timeline.untimed, "untimed step")} not drawn`,
    !timeline.on_gpu && "driver calls on the host, since GPU times are missing",
    timeline.left_out > 0 && `${count(timeline.left_out, "later step")} not drawn`,
  ];
  const chart = element("div", "timeline", ...rows, element("div", ""), axis(length));
  const reading = element("output", "");
  oneStop(chart, ".mark")();
  chart.addEventListener("focusin", ({ target }) => {
    reading.textContent = target instanceof HTMLElement ? target.title : "";
  });
  return element(
    "figure",
    "",
    element("figcaption", "dim", caption.filter(Boolean).join(" · ")),
    chart,
    reading,
  );
}

/** Spreads marks over as many tracks as keep them from overlapping. @param {Mark[]} marks */
function apart(marks) {
  /** @type {{ end: number, marks: Mark[] }[]} */
  const tracks = [];
  for (const mark of marks.toSorted((a, b) => a.start - b.start)) {
    const track = tracks.find(({ end }) => end <= mark.start) ?? { end: 0, marks: [] };
    if (track.marks.length === 0) tracks.push(track);
    track.marks.push(mark);
    track.end = mark.start + mark.time;
  }
  return tracks.map((track) => track.marks);
}

/**
 * @param {Mark} mark
 * @param {number} length
 * @param {Palette} palette
 */
function markOf(mark, length, palette) {
  const [start, end] = [Math.max(0, mark.start), Math.min(length, mark.start + mark.time)];
  const [name, width] = [textOf(mark.name), (end - start) / length];
  const label = width > 0.1 && name;
  const node = element("div", `mark ${palette.classOf(mark)}`, label && element("span", "", label));
  node.style.left = portion(start / length);
  node.style.width = portion(width);
  return withTip(`${mark.position + 1}. ${name}: ${duration(mark.time)}`, node);
}

/** Ticks at round times. @param {number} length */
function axis(length) {
  const power = 10 ** Math.floor(Math.log10(Math.max(length, 1000) / 5));
  const step = power * ([1, 2, 5].find((factor) => length / (factor * power) <= 7) ?? 10);
  const [unit, size] = step >= 1e9 ? ["s", 1e9] : step >= 1e6 ? ["ms", 1e6] : ["µs", 1e3];
  const node = element("div", "axis dim");
  for (let time = 0; time <= 0.93 * length; time += step) {
    const tick = element("span", "", time === 0 ? "0" : `${number(time / size)} ${unit}`);
    tick.style.left = portion(time / length);
    node.append(tick);
  }
  return node;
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
