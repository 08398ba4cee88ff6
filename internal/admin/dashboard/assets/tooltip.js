// Shows an element's data-tip on hover and on focus. Escape hides it.

import { find } from "./dom.js";

const tooltip = find("#tooltip", HTMLElement);
const margin = 8;

/** @type {Element | null} */
let subject = null;

export function startTooltips() {
  document.addEventListener("pointerover", (event) => explain(event.target));
  document.addEventListener("focusin", (event) => explain(event.target));
  document.addEventListener("focusout", () => explain(null));
  document.documentElement.addEventListener("pointerleave", () => explain(null));
  document.addEventListener("keydown", (event) => event.key === "Escape" && explain(null));
  document.addEventListener("scroll", refreshTooltip, true);
}

/** @param {EventTarget | null} target */
function explain(target) {
  subject = target instanceof Element ? target.closest("[data-tip]") : null;
  refreshTooltip();
}

/** Follows a subject whose text or place has changed. */
export function refreshTooltip() {
  const text = subject?.isConnected ? subject.getAttribute("data-tip") : null;
  tooltip.hidden = !text;
  if (!subject || !text) return;
  tooltip.textContent = text;
  const around = subject.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.min(around.left, document.documentElement.clientWidth - width - margin);
  const fitsBelow = around.bottom + height + 2 * margin < innerHeight;
  tooltip.style.left = `${Math.max(margin, left)}px`;
  tooltip.style.top = `${fitsBelow ? around.bottom + margin : around.top - height - margin}px`;
}

/** Attributes for an element that explains itself to the mouse, the keyboard and screen readers. @param {string} text */
export function explained(text) {
  return { "data-tip": text, "aria-description": text, tabindex: 0 };
}
