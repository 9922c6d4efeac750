import { button, element, fill } from "#dom";
import { oneStop } from "#keys";

/** @import { Child } from "#dom" */
/**
 * @template T
 * @typedef {object} Column
 * @property {string} heading
 * @property {(item: T) => Child} cell
 * @property {(item: T) => number | string | null | undefined} key
 * @property {string} [className]
 */
/**
 * Whoever decides a table's order and its current row.
 * @template T
 * @typedef {object} Owner
 * @property {(order: number) => void} sort
 * @property {(item: T, how: "step" | "amend" | "held") => void} pick
 */

/**
 * A table that is only read.
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function textTable(headings, rows) {
  /**
   * @param {"th" | "td"} tag
   * @param {Child[]} cells
   */
  const line = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const body = element("tbody", "", ...rows.map((row) => line("td", row)));
  const table = element("table", "", element("thead", "", line("th", headings)), body);
  return element("div", "scroll plain", table);
}

/** Rows that are drawn at a time. */
const PAGE = 200;

/**
 * A table that sorts by a click on a heading: one way, the other way, then as it was given. An
 * order is the number of a column from 1, which is negative if it descends, or 0.
 * @template T
 */
export class SortedTable {
  /** @type {T[]} */
  #items = [];
  #order = 0;
  #body = element("tbody", "");
  #more = button("Show more", () => this.#drawUpTo(this.#body.rows.length + PAGE));
  #columns;
  #headings;
  #stopAt;

  /**
   * @param {Column<T>[]} columns
   * @param {Owner<T> & { items?: undefined } | { items: T[] }} source An owner, or fixed items.
   */
  constructor(columns, source) {
    this.#columns = columns;
    this.#headings = columns.map(({ heading, className = "" }, at) => {
      // Names start from A, and figures from the largest.
      const first = className.includes("name") ? at + 1 : -(at + 1);
      const sorter = button(heading, () => {
        const order = this.#order === first ? -first : this.#order === -first ? 0 : first;
        if (source.items) this.show(source.items, order);
        else source.sort(order);
      });
      return element("th", className, sorter);
    });
    this.#more.className = "more";
    const head = element("thead", "", element("tr", "", ...this.#headings));
    this.node = element("div", "scroll", element("table", "", head, this.#body), this.#more);
    oneStop(head, "button")();
    this.#stopAt = source.items ? oneStop(this.#body, "summary") : this.#pickFor(source);
    if (source.items) this.show(source.items, 0);
  }

  /** @param {Owner<T>} owner */
  #pickFor(owner) {
    /**
     * @param {EventTarget | null} target
     * @param {"step" | "amend" | "held"} how
     */
    const pick = (target, how) => {
      const row = target instanceof Element ? target.closest("tr") : null;
      const item = this.#items[row?.sectionRowIndex ?? -1];
      if (item) owner.pick(item, how);
    };
    this.#body.addEventListener("click", ({ target }) => pick(target, "step"));
    this.#body.addEventListener("keydown", ({ key, target }) => {
      if (key === "Enter") pick(target, "step");
    });
    return oneStop(this.#body, "tr", (row, { repeat }) => pick(row, repeat ? "held" : "amend"));
  }

  /**
   * @param {T[]} items
   * @param {number} order
   */
  show(items, order) {
    const [column, sign] = [this.#columns[Math.abs(order) - 1], Math.sign(order)];
    const { compare } = new Intl.Collator("en", { numeric: true });
    this.#order = order;
    this.#items = items.toSorted((one, other) => {
      const [a, b] = [column?.key(one) ?? null, column?.key(other) ?? null];
      // What has no value goes last either way.
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return sign * (typeof a === "string" ? compare(a, String(b)) : a - Number(b));
    });
    this.#headings.forEach((heading, at) => {
      const direction = sign > 0 ? "ascending" : "descending";
      heading.ariaSort = this.#columns[at] === column ? direction : null;
    });
    fill(this.#body);
    this.#drawUpTo(PAGE);
  }

  /** Makes an item's row the current one, and brings it into view. @param {T | undefined} item */
  mark(item) {
    const at = item ? this.#items.indexOf(item) : -1;
    // The row after it is drawn too, so that the arrow keys reach every row.
    this.#drawUpTo(Math.ceil((at + 2) / PAGE) * PAGE);
    const current = this.#body.rows[at];
    for (const row of this.#body.rows) row.ariaCurrent = row === current ? "true" : null;
    this.#stopAt(current);
    if (!current) return;
    // `scrollIntoView` would move the whole page as well.
    const [row, view] = [current.getBoundingClientRect(), this.node.getBoundingClientRect()];
    const top = view.top + (this.#headings[0]?.offsetHeight ?? 0);
    if (row.top < top - 1 || row.bottom > view.top + this.node.clientHeight + 1)
      this.node.scrollTop += row.top - (top + view.bottom - row.height) / 2;
  }

  /** @param {number} rows */
  #drawUpTo(rows) {
    for (const item of this.#items.slice(this.#body.rows.length, rows)) {
      const cells = this.#columns.map(({ className = "", cell }) =>
        element("td", className, cell(item)),
      );
      this.#body.append(element("tr", "", ...cells));
    }
    this.#more.hidden = this.#items.length <= this.#body.rows.length;
    this.#stopAt();
  }
}
