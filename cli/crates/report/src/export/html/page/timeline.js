import { element, portion, withTip } from "#dom";
import { oneStop } from "#keys";
import { count, duration, number, textOf } from "#words";

/** @import { Palette } from "#charts" */
/** @import { Mark, Timeline } from "./report" */

/** The height of a track, the room between two, and that between lanes, as charts.css has them. */
const [TRACK, TRACK_GAP, LANE_GAP] = [22, 1, 4];
/** The most gaps that are spelled out under a timeline. */
const GAPS_TOLD = 4;
const SVG = "http://www.w3.org/2000/svg";

/**
 * @param {Timeline} timeline
 * @param {number} instances How many the call has.
 * @param {number} length The time that the full width stands for.
 * @param {Palette} palette
 */
export function timelineChart(timeline, instances, length, palette) {
  const { marks } = timeline;
  /** @type {Map<Mark, number>} */
  const heights = new Map();
  let top = 0;
  const rows = [...new Set(marks.map((mark) => mark.lane))].flatMap((lane) => {
    const tracks = apart(marks.filter((mark) => mark.lane === lane)).map((track) => {
      for (const mark of track) heights.set(mark, top + TRACK / 2);
      top += TRACK + TRACK_GAP;
      return element("div", "track", ...track.map((mark) => markOf(mark, length, palette)));
    });
    top += LANE_GAP - TRACK_GAP;
    return [element("div", "lane dim", textOf(lane)), element("div", "tracks", ...tracks)];
  });
  const caption = [
    instances > 1
      ? `Instance ${number(timeline.instance)} of ${number(instances)}, the median`
      : "The only instance",
    timeline.host_lead > 0 && `the host began it ${duration(timeline.host_lead)} earlier`,
    timeline.untimed > 0 && `${count(timeline.untimed, "untimed step")} drawn on the host alone`,
    !timeline.on_gpu && "driver calls on the host, since GPU times are missing",
    timeline.left_out > 0 && `${count(timeline.left_out, "later step")} not drawn`,
  ];
  const chart = element("div", "timeline", ...rows, element("div", ""), axis(length));
  chart.append(dependencies(marks, heights, length));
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
    longestGaps(marks),
    reading,
  );
}

/** @param {Mark} mark */
function isGap(mark) {
  return mark.kind.startsWith("gap");
}

/** @param {Mark[]} marks */
function longestGaps(marks) {
  const gaps = marks.filter(isGap).sort((a, b) => b.time - a.time);
  const told = gaps.slice(0, GAPS_TOLD).map(tip).join("; ");
  const all = duration(gaps.reduce((sum, gap) => sum + gap.time, 0));
  return gaps.length > 0 && element("p", "gaps dim", `Gaps of ${all} in all. The longest: ${told}`);
}

/**
 * A line from the end of each step to the start of each that waits for it.
 * @param {Mark[]} marks
 * @param {Map<Mark, number>} heights
 * @param {number} length
 */
function dependencies(marks, heights, length) {
  const onGpu = marks.filter((mark) => !isGap(mark) && textOf(mark.lane) !== "host");
  const steps = new Map(onGpu.map((mark) => [mark.position, mark]));
  const node = document.createElementNS(SVG, "svg");
  for (const mark of onGpu) {
    for (const before of mark.after.flatMap((position) => steps.get(position) ?? [])) {
      const [x, y] = [portion(mark.start / length), heights.get(mark)];
      const from = { x1: portion((before.start + before.time) / length), y1: heights.get(before) };
      const shapes = { line: { ...from, x2: x, y2: y }, circle: { cx: x, cy: y, r: 3 } };
      for (const [tag, attributes] of Object.entries(shapes)) {
        const shape = node.appendChild(document.createElementNS(SVG, tag));
        for (const [name, value] of Object.entries(attributes))
          shape.setAttribute(name, `${value}`);
      }
    }
  }
  return node;
}

/** @param {Mark} mark */
function tip(mark) {
  const [name, time, step] = [textOf(mark.name), duration(mark.time), (mark.position ?? 0) + 1];
  if (mark.position === null) return `${name}: ${time}`;
  if (isGap(mark)) return `${time} before step ${step}, ${name}`;
  if (textOf(mark.lane) === "host") return `step ${step} on the host, ${name}: ${time}`;
  const after = mark.after.map((position) => `, after ${position + 1}`).join("");
  return `${step}. ${name}: ${time}${after}`;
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
  const label = width > 0.1 && (isGap(mark) ? `${duration(mark.time)} ${name}` : name);
  const node = element("div", `mark ${palette.classOf(mark)}`, label && element("span", "", label));
  node.style.left = portion(start / length);
  node.style.width = portion(width);
  return withTip(tip(mark), node);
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
