// Asks before a destructive action, and says how an action went.

import { find, h, onAction, render } from "./dom.js";

const dialog = find("#confirm", HTMLDialogElement);
const toast = find("#toast", HTMLElement);
let toastTimer = 0;

export function startDialogs() {
  onAction("answer", (answer) => dialog.close(answer));
}

/**
 * @param {string} question @param {string} consequence @param {string} verb the agreeing button
 * @param {import("./dom.js").Child[]} [warnings]
 * @returns {Promise<boolean>}
 */
export function ask(question, consequence, verb, warnings = []) {
  find("#question", HTMLElement).textContent = question;
  render(find("#consequence", HTMLElement), h("p", {}, consequence), ...warnings);
  find("#agree", HTMLElement).textContent = verb;
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** @param {string} text @param {"good" | "bad"} [tone] */
export function tell(text, tone = "good") {
  toast.textContent = text;
  toast.dataset.tone = tone;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), tone === "bad" ? 12_000 : 4000);
}
