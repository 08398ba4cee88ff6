// Builds elements, and brings the page up to date without replacing what the reader is using.
// Strings only ever become text nodes and attribute values.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @param {string} tag a name with optional classes, such as "span.badge.quiet"
 * @param {Attributes} [attributes] false and undefined leave one out
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const [name = "", ...classes] = tag.split(".");
  return fill(document.createElement(name), { class: classes.join(" ") || undefined, ...attributes }, children);
}

/** @param {string} tag @param {Attributes} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
function present(children) {
  return children.flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
}

/**
 * Finds an element of index.html.
 * @template {Element} E @param {string} selector @param {new () => E} type
 */
export function find(selector, type) {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} at ${selector}`);
  return element;
}

/**
 * Makes parent's children look like the given ones. Nodes are kept and edited, matched by data-key
 * or else by kind and order, so focus, selection and scroll positions survive.
 * @param {Element} parent @param {...Child} children
 */
export function render(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = present(children).map((fresh) => {
    const kept = spare.get(identity(fresh))?.shift();
    if (kept) update(kept, fresh);
    return kept ?? fresh;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();

  // Moving a node blurs it, so the others move around the one that has the focus.
  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? ""}` : node.nodeName;
}

/** @param {Node} kept @param {Node} fresh */
function update(kept, fresh) {
  if (!(kept instanceof Element && fresh instanceof Element)) {
    if (kept.nodeValue !== fresh.nodeValue) kept.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of kept.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) kept.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  }
  render(kept, ...fresh.childNodes);
}

/** Drops the second half of a double click if the first has put another control under the pointer. */
export function ignoreStrayClicks() {
  let aimedAt = "";
  /** @param {MouseEvent} event */
  const judge = (event) => {
    const control = event.target instanceof Element ? event.target.closest("a, button, [data-action]") : null;
    const purpose = ["data-action", "data-target", "href"].map((name) => control?.getAttribute(name)).join(" ");
    if (event.detail <= 1) aimedAt = purpose;
    if (purpose === aimedAt) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", judge, true);
}

/**
 * Handles clicks on elements, present or future, that carry data-action.
 * @param {string} action @param {(target: string) => void} handle gets the element's data-target
 */
export function onAction(action, handle) {
  document.addEventListener("click", (event) => {
    const element = event.target instanceof Element ? event.target.closest("[data-action]") : null;
    if (element?.getAttribute("data-action") !== action || element.ariaDisabled === "true") return;
    if (element instanceof HTMLAnchorElement && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
    if (element instanceof HTMLTableRowElement && hasSelection(element)) return; // the end of a drag
    event.preventDefault();
    handle(element.getAttribute("data-target") ?? "");
  });
}

/** Reports whether the reader has selected text in an element. @param {Element} element */
export function hasSelection(element) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && element.contains(selection.anchorNode);
}
