// Asks before a destructive action, and says how an action went.

import { find, onAction } from "./dom.js";

const dialog = find("#confirm", HTMLDialogElement);
const toast = find("#toast", HTMLElement);
let toastTimer = 0;

export function startDialogs() {
  onAction("answer", (answer) => dialog.close(answer));
}

/**
 * @param {string} question @param {string} consequence @param {string} verb the agreeing button
 * @returns {Promise<boolean>}
 */
export function ask(question, consequence, verb) {
  find("#question", HTMLElement).textContent = question;
  find("#consequence", HTMLElement).textContent = consequence;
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
