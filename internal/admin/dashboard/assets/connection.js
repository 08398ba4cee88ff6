// Knows whether the page shows the present, and says so when it does not.

import { when } from "./format.js";
import { note } from "./parts.js";

/** @import { Failure } from "./api.js" */

/** The age at which what the page shows stops counting as live. */
const freshFor = 5000;
/** The time that an update gets when the page is old for a reason of its own, such as a hidden tab. */
const grace = 500;

/**
 * @typedef {object} Connection
 * @property {Status} [status] the last one that arrived
 * @property {number} [heard] when the last whole update did
 * @property {Failure} [failure] why the latest did not
 * @property {boolean} late whether the one under way is overdue
 * @property {boolean} paused
 */

/** @type {Connection} */
export const connection = { late: false, paused: false };

let watchdog = 0;

export function isLive() {
  return !!connection.heard && !connection.failure && !connection.late && !connection.paused;
}

/** Notes that an update has begun. A late one may still arrive. @param {() => void} onLate */
export function beginUpdate(onLate) {
  const now = Date.now();
  clearTimeout(watchdog);
  watchdog = setTimeout(
    () => {
      connection.late = true;
      onLate();
    },
    Math.max(grace, (connection.heard ?? now) + freshFor - now),
  );
}

/** @param {Status | undefined} status @param {Failure} [failure] why any part of the update is missing */
export function endUpdate(status, failure) {
  clearTimeout(watchdog);
  connection.late = false;
  connection.failure = failure;
  connection.status = failure?.cause === "unauthorized" ? undefined : (status ?? connection.status);
  if (!failure) connection.heard = Date.now();
}

/** Why the page is not live, and since when. */
export function staleNote() {
  const { heard, failure, late, paused } = connection;
  const age = heard ? `This is how things stood at ${when(heard)}. ` : "";
  if (failure) {
    const lead = failure.cause === "unreachable" ? "The gateway cannot be reached." : failure.message;
    return note("bad", lead, age + (paused ? "Resume live updates to try again." : "The page keeps trying."));
  }
  if (late) return note("bad", "The gateway is not answering.", `${age}The page keeps waiting.`);
  return paused && note("slow", "Updates are paused.", age);
}
