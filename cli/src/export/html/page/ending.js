import { element, letter, report } from "./dom.js";

/** For each side that crashed: what happened, and the last launches of each stream. */
export function endings() {
  return report.sides.map(({ crash }, side) => {
    if (!crash) return null;
    const { causes, heading, columns, rows } = crash;
    /**
     * @param {"th" | "td"} tag
     * @param {string[]} texts
     */
    const line = (tag, texts) => element("tr", "", ...texts.map((text) => element(tag, "", text)));
    const body = element("tbody", "", ...rows.map((row) => line("td", row)));
    const table = element("table", "", element("thead", "", line("th", columns)), body);
    return element(
      "section",
      "crash card",
      ...causes.map((cause) => element("h2", "bad", letter(side), cause)),
      rows.length > 0 && element("p", "dim", heading),
      rows.length > 0 && element("div", "scroll", table),
    );
  });
}
