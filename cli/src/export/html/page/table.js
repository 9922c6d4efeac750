import { button, element, fill } from "./dom.js";

/** @import { Child } from "./dom.js" */
/**
 * @template T
 * @typedef {object} Column
 * @property {string} heading
 * @property {(item: T) => Child} cell
 * @property {(item: T) => number | string | null | undefined} key
 * @property {string} [className]
 */

/** Rows that are drawn at a time. */
const PAGE = 200;

/**
 * A table that sorts by a click on a heading: one way, the other way, then as it was given.
 * @template T
 */
export class SortedTable {
  /** @type {T[]} */
  #items = [];
  /** @type {{ column: Column<T>, sign: number } | null} */
  #order = null;
  #shown = PAGE;
  #body = element("tbody", "");
  #more = button("Show more", () => {
    this.#shown += PAGE;
    this.#draw();
  });
  #columns;
  #decorate;
  #headings;

  /**
   * @param {Column<T>[]} columns
   * @param {(row: HTMLTableRowElement, item: T) => void} [decorate]
   */
  constructor(columns, decorate) {
    this.#columns = columns;
    this.#decorate = decorate;
    this.#headings = columns.map((column) => {
      const sorter = button(column.heading, () => this.#sortBy(column));
      return element("th", column.className ?? "", sorter);
    });
    this.#more.className = "more";
    const head = element("thead", "", element("tr", "", ...this.#headings));
    this.node = element("div", "scroll", element("table", "", head, this.#body), this.#more);
  }

  /** @param {T[]} items */
  show(items) {
    this.#items = items;
    this.#shown = PAGE;
    this.#draw();
  }

  /** @param {Column<T>} column */
  #sortBy(column) {
    // Names start from A, and figures from the largest.
    const first = column.className?.includes("name") ? 1 : -1;
    if (this.#order?.column !== column) this.#order = { column, sign: first };
    else this.#order = this.#order.sign === first ? { column, sign: -first } : null;
    const order = this.#order;
    this.#headings.forEach((heading, at) => {
      const direction = order?.sign === 1 ? "ascending" : "descending";
      heading.ariaSort = this.#columns[at] === order?.column ? direction : null;
    });
    this.#draw();
  }

  #sorted() {
    if (!this.#order) return this.#items;
    const { column, sign } = this.#order;
    const { compare } = new Intl.Collator("en", { numeric: true });
    return this.#items.toSorted((one, other) => {
      const [a, b] = [column.key(one) ?? null, column.key(other) ?? null];
      // What has no value goes last either way.
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return sign * (typeof a === "string" ? compare(a, String(b)) : a - Number(b));
    });
  }

  #draw() {
    const rows = this.#sorted()
      .slice(0, this.#shown)
      .map((item) => {
        const cells = this.#columns.map(({ className = "", cell }) =>
          element("td", className, cell(item)),
        );
        const row = element("tr", "", ...cells);
        this.#decorate?.(row, item);
        return row;
      });
    fill(this.#body, ...rows);
    this.#more.hidden = this.#items.length <= this.#shown;
  }
}
