// Keeps the list's rows in their places while the reader aims at one or selects text, and says so.

import { find, hasSelection, render } from "./dom.js";

const list = find("#queries", HTMLElement);
const notice = find("#held", HTMLElement);
const aimingTime = 1200;

let aiming = 0;

/** @param {() => void} release shows the list again */
export function startHolding(release) {
  const reconsider = () => notice.hasChildNodes() && release();
  list.addEventListener("pointermove", () => {
    clearTimeout(aiming);
    aiming = setTimeout(() => {
      aiming = 0;
      reconsider();
    }, aimingTime);
  });
  document.addEventListener("selectionchange", reconsider);
}

/**
 * Returns the page to draw. While the list is in use that has the rows of the one shown, each as the latest has it.
 * @param {QueryPage} latest @param {QueryPage | undefined} shown undefined if it need not be kept
 */
export function hold(latest, shown) {
  const reason = hasSelection(list) ? "text is selected" : aiming > 0 && "the pointer moves over it";
  if (!reason || !shown?.queries.length || order(shown) === order(latest)) {
    releaseHold();
    return latest;
  }
  render(notice, `The list is held while ${reason}.`);
  const news = new Map(latest.queries.map((query) => [query.id, query]));
  return { ...latest, next: shown.next, queries: shown.queries.map((query) => news.get(query.id) ?? query) };
}

export function releaseHold() {
  render(notice);
}

/** @param {QueryPage} page */
function order(page) {
  return page.queries.map(({ id }) => id).join();
}
