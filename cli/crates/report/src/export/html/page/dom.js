/** @import { Report } from "./report" */
/** @typedef {Node | string | false | null | undefined} Child */

/** @type {Report} */
export const report = JSON.parse(document.getElementById("report")?.textContent ?? "");
export const comparing = report.sides.length > 1;

/**
 * Makes an element. Strings become text nodes, which is why no name can become markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  fill(node, ...children);
  return node;
}

/**
 * @param {Element} node
 * @param {Child[]} children
 */
export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children) {
    if (child) node.append(child);
  }
}

/**
 * @template {HTMLElement} T
 * @param {string} tip
 * @param {T} node
 */
export function withTip(tip, node) {
  node.title = tip;
  return node;
}

/**
 * @param {string} label
 * @param {() => void} action
 */
export function button(label, action) {
  const node = element("button", "", label);
  node.addEventListener("click", action);
  return node;
}

/**
 * @param {string} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} action
 */
export function checkbox(label, checked, action) {
  const box = Object.assign(element("input", ""), { type: "checkbox", checked });
  box.addEventListener("change", () => action(box.checked));
  return element("label", "dim", box, label);
}

/** A side's letter, if there are several. @param {number} side */
export function letter(side) {
  const { letter: text = "", label = "" } = report.sides[side] ?? {};
  return comparing && withTip(label, element("span", "letter", text));
}

/** As a CSS length. @param {number} fraction */
export function portion(fraction) {
  return `${(100 * Math.min(1, Math.max(0, fraction || 0))).toFixed(3)}%`;
}
