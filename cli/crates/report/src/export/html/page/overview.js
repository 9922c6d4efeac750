import { readAddress, writeAddress } from "#address";
import { callColumns, verdict } from "#calls";
import { detail, present, revealStep } from "#detail";
import { fitDiff } from "#diff";
import { button, checkbox, element, fill, report } from "#dom";
import { Search } from "#search";
import { SortedTable } from "#table";
import { count, number, textOf } from "#words";

/** @import { Choices } from "#address" */
/** @import { Row } from "./report" */

/** The table of calls with its search, and below it the open call. All follow the choices. */
export class Overview {
  #choices = readAddress();
  /** What the table and the open call were last drawn from. */
  #drawn = { table: "", detail: "" };
  #usual = report.calls.filter(isListed);
  #search = Object.assign(element("input", ""), {
    type: "search",
    placeholder: "Search calls, kernels and source lines",
    ariaLabel: "Search calls, kernels and source lines",
  });
  #all = checkbox("calls without kernels", false, (all) => this.#choose({ all: all ? "1" : "" }));
  #status = element("span", "status dim");
  #notes = element("div", "notes dim");
  #place = element("div", "");
  #table = new SortedTable(callColumns(), {
    sort: (order) => this.#choose({ sort: order ? String(order) : "" }),
    pick: (row, how) =>
      this.#choose({ call: String(report.calls.indexOf(row) + 1), step: "" }, how),
  });

  constructor() {
    const search = this.#search;
    // Typing is one step back, however many letters it takes.
    search.addEventListener("input", () =>
      this.#choose(
        { search: search.value },
        this.#choices.search && search.value ? "amend" : "step",
      ),
    );
    this.#table.node.addEventListener("keyup", () => writeAddress(this.#choices, false));
    addEventListener("popstate", () => {
      this.#choices = readAddress();
      this.draw();
    });
    this.#status.role = "status";
    const hidesSome = this.#usual.length > 0 && this.#usual.length < report.calls.length;
    const toolbar = element("div", "toolbar", search, hidesSome && this.#all, this.#status);
    this.nodes = [
      element("section", "calls card", toolbar, this.#table.node, this.#notes),
      this.#place,
    ];
  }

  /**
   * Browsers limit how often the address may change, so a key that is held waits for its release.
   * @param {Partial<Choices>} changes
   * @param {"step" | "amend" | "held"} how
   */
  #choose(changes, how = "step") {
    this.#choices = { ...this.#choices, ...changes };
    this.draw();
    if (how !== "held") writeAddress(this.#choices, how === "step");
  }

  /** It measures what it draws, so its nodes must be in the document. */
  draw() {
    const rows = report.calls;
    const { call, step, search: query, sort, all, against } = this.#choices;
    const [search, picked] = [new Search(query), rows[Number(call) - 1]];
    const listsAll = Boolean(all) || this.#usual.length === 0;
    const listed = new Set(listsAll ? rows : [...this.#usual, picked]);
    const matches = rows.filter((row) => search.finds(row));
    const found = matches.filter((row) => listed.has(row));
    const open = picked && found.includes(picked) ? picked : mostTelling(found);

    if (this.#search.value !== query) this.#search.value = query;
    Object.assign(this.#all.control ?? {}, { checked: Boolean(all) });
    this.#status.textContent = `${number(found.length)} of ${count(rows.length, "distinct call")}`;
    this.#drawNotes(search, matches.length - found.length, open);
    const drawn = {
      table: JSON.stringify([
        query,
        sort,
        found.length,
        picked && !listsAll && !isListed(picked) ? call : "",
      ]),
      detail: JSON.stringify([open && rows.indexOf(open), against, step]),
    };
    if (drawn.table !== this.#drawn.table) this.#table.show(found, Number(sort));
    this.#table.mark(open);
    if (drawn.detail !== this.#drawn.detail) {
      this.#drawDetail(open, against || step.replace(/\d+$/, ""));
      if (step && open === picked) revealStep(this.#place, step);
    }
    this.#drawn = drawn;
  }

  /**
   * @param {Row | undefined} open
   * @param {string} against
   */
  #drawDetail(open, against) {
    const hadFocus = this.#place.contains(document.activeElement);
    fill(this.#place, open && detail(open, against, (it) => this.#choose({ against: it })));
    fitDiff();
    const pressed = this.#place.querySelector("[aria-pressed=true]");
    if (hadFocus && pressed instanceof HTMLElement) pressed.focus();
  }

  /**
   * @param {Search} search
   * @param {number} hidden The matches among the calls that are not listed.
   * @param {Row | undefined} open
   */
  #drawNotes(search, hidden, open) {
    const unlisted = open ? present(open).flatMap(({ call }) => search.unlisted(call)) : [];
    const { call } = this.#choices;
    const notes = [
      call !== "" &&
        !report.calls[Number(call) - 1] && [
          element("strong", "warning", `The address asks for call ${call}, which this page lacks.`),
        ],
      !search.isEmpty &&
        hidden > 0 && [
          `The search also finds ${count(hidden, "call")} without kernels. `,
          button("List them", () => this.#choose({ all: "1" })),
        ],
      ...[...new Set(unlisted)].map((term) => [
        `Found among the open call's steps that are not listed: ${textOf(term)}`,
      ]),
      report.calls_left_out > 0 && [
        `Left out${search.isEmpty ? "" : " and not searched"}: `,
        `${count(report.calls_left_out, "call")} with less GPU time. `,
        report.differing_left_out > 0 &&
          element("strong", "warning", `${number(report.differing_left_out)} of them differ. `),
        "Export with --only GLOB to choose, or with --call GLOB to regroup.",
      ],
    ];
    fill(this.#notes, ...notes.map((parts) => parts && element("p", "", ...parts)));
  }
}

/** A call that launches nothing is set-up, unless it differs or waits in the main loop. @param {Row} row */
function isListed(row) {
  const matters = row.sides.some((call) => call?.kernels || call?.waits_in_loop);
  return matters || verdict(row) !== "same";
}

/**
 * The call that a crash ended on, if there is one. Otherwise a row whose steps differ if any do,
 * and of those the one on most sides, with the most kernel time.
 * @param {Row[]} rows
 */
function mostTelling(rows) {
  const last = rows.find((row) => row.sides.some((call) => call?.launched_last));
  const differing = rows.filter((row) => verdict(row) === "differ");
  /** @param {Row} row */
  const busy = (row) =>
    Math.max(...present(row).map(({ call }) => call.count * (call.busy_ns?.median ?? 0)));
  return (
    last ??
    (differing.length > 0 ? differing : rows).toSorted(
      (a, b) => present(b).length - present(a).length || busy(b) - busy(a),
    )[0]
  );
}
