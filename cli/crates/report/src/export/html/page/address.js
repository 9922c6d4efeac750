// What the reader has chosen is kept in the address, so that a link, a reload and Back restore it.

/**
 * Each is empty until it is chosen.
 * @typedef {object} Choices
 * @property {string} call A row of the report, from 1.
 * @property {string} step A side's letter and the number of a step of its call, which a finding leads to.
 * @property {string} search
 * @property {string} sort A column of the table of calls, from 1, and negative if it descends.
 * @property {string} all Whether calls without kernels are listed.
 * @property {string} against The letter of the side that the open call is compared with.
 */

/** @returns {Choices} */
export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  /** @param {keyof Choices} name */
  const get = (name) => given.get(name) ?? "";
  return {
    call: get("call"),
    step: get("step"),
    search: get("search"),
    sort: get("sort"),
    all: get("all"),
    against: get("against"),
  };
}

/**
 * @param {Choices} choices
 * @param {boolean} isStep Whether Back should return to the address before it.
 */
export function writeAddress(choices, isStep) {
  const hash = String(new URLSearchParams(Object.entries(choices).filter(([, value]) => value)));
  if (hash !== location.hash.slice(1))
    history[isStep ? "pushState" : "replaceState"](null, "", `#${hash}`);
}
