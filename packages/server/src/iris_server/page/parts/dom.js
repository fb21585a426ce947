// Building elements. A string is only ever a text node.

import udomdiff from "../vendor/udomdiff.js";

export function h(tag, attributes, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  return build(element, {}, children);
}

/** A `details` whose content is made when it is first opened. */
export function disclosure(summary, content, { open = false, ...attributes } = {}) {
  const body = h("div", { class: "disclosed" });
  const details = h("details", { ...attributes, open }, h("summary", {}, summary), body);
  if (open) fill(body, content());
  else details.addEventListener("toggle", () => fill(body, content()), { once: true });
  return details;
}

/** Makes these the children, and moves as few as it can. */
export function setChildren(parent, nodes) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  udomdiff(parent, [...parent.childNodes], nodes, (node) => node, null);
  focused?.focus({ preventScroll: true });
}

/** Gives a function from items to their elements. One is made for each key, and kept while its item stays. */
export function keyed(keyOf, make) {
  let made = new Map();
  return (items) => {
    made = new Map(items.map((item) => [keyOf(item), made.get(keyOf(item)) ?? make(item)]));
    return [...made.values()];
  };
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) if (child !== false && child != null) element.append(child);
  return element;
}
