/**
 * Makes a list one stop for Tab, inside which the arrow keys, Home and End move.
 * @param {HTMLElement} list
 * @param {string} selector Its items.
 * @param {(item: HTMLElement, event: KeyboardEvent) => void} [arrive]
 * @returns {(stop?: HTMLElement) => void} To be called whenever the items have been drawn.
 */
export function oneStop(list, selector, arrive) {
  const items = () => /** @type {HTMLElement[]} */ ([...list.querySelectorAll(selector)]);
  /** @param {EventTarget | null} [stop] */
  const stopAt = (stop) => {
    const all = items();
    const only = all.find((item) => item === stop) ?? all[0];
    for (const item of all) item.tabIndex = item === only ? 0 : -1;
  };
  list.addEventListener("focusin", (event) => stopAt(event.target));
  list.addEventListener("keydown", (event) => {
    const all = items();
    const at = all.indexOf(/** @type {HTMLElement} */ (event.target));
    const [back, on] = [at - 1, at + 1];
    const moves = { ArrowUp: back, ArrowLeft: back, ArrowDown: on, ArrowRight: on };
    const next = all[{ ...moves, Home: 0, End: all.length - 1 }[event.key] ?? -1];
    // With Alt or Command, the arrows are the browser's Back and Forward.
    if (at < 0 || !next || event.altKey || event.metaKey) return;
    event.preventDefault();
    next.focus();
    // Focus alone leaves an item where it is if a fixed column hides only part of it.
    next.scrollIntoView({ block: "nearest", inline: "nearest" });
    arrive?.(next, event);
  });
  return stopAt;
}
