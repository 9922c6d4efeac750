import { report } from "#dom";

/** @import { Call, Row, Text } from "./report" */

/** Every word must be in a row's titles, or in the names or source lines of its calls and steps. */
export class Search {
  #words;

  /** @param {string} query */
  constructor(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const texts = words.length > 0 ? report.texts.map((text) => text.toLowerCase()) : [];
    this.#words = words.map((word) => ({ word, hits: texts.map((text) => text.includes(word)) }));
  }

  get isEmpty() {
    return this.#words.length === 0;
  }

  /** @param {Row} row */
  finds(row) {
    return this.#words.every(({ word, hits }) =>
      row.sides.some(
        (call) => call?.title.toLowerCase().includes(word) || call?.terms.some((it) => hits[it]),
      ),
    );
  }

  /** What it finds only among the steps that the page leaves out. @param {Call} call */
  unlisted(call) {
    const steps = call.steps_left_out > 0 ? call.blocks.flatMap((block) => block.steps) : [];
    const listed = steps.flatMap((it) => [it.name, it.full_name ?? it.name, it.source ?? it.name]);
    const shown = [call.title, ...call.remarks].join(" ").toLowerCase();
    /** @type {Text[]} */
    const found = [];
    for (const { word, hits } of steps.length > 0 ? this.#words : []) {
      if (shown.includes(word) || listed.some((it) => hits[it])) continue;
      const term = call.terms.find((it) => hits[it]);
      if (term !== undefined && !found.includes(term)) found.push(term);
    }
    return found;
  }
}
