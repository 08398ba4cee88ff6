// What surrounds the sections: the top bar, the notices and the sign-in form.

import { token } from "./api.js";
import { find, h, render } from "./dom.js";
import { when } from "./format.js";
import { note, readOnly } from "./parts.js";
import { explained } from "./tooltip.js";

/** @import { Failure } from "./api.js" */

/**
 * @typedef {object} Connection
 * @property {Status} [status] the last one that arrived
 * @property {number} [heard] when it did
 * @property {Failure} [failure] why the latest did not
 * @property {boolean} paused
 */

const main = find("main", HTMLElement);
const signIn = find("#sign-in", HTMLFormElement);

/** @param {Connection} connection */
export function showFrame(connection) {
  const { status, failure } = connection;
  const locked = failure?.cause === "unauthorized";
  main.hidden = !status;
  main.classList.toggle("stale", !!failure);
  find("#open-route", HTMLElement).hidden = !status;
  find("#sign-out", HTMLElement).hidden = !status?.token_required;
  showSignIn(locked);
  showLiveness(connection, locked);
  render(find("#about", HTMLElement), ...(status ? about(status) : []));
  const warnings = (status?.store.warnings ?? []).map((warning) => note("slow", "Needs attention:", warning));
  render(find("#notices", HTMLElement), !locked && notice(connection), ...warnings);
}

/** @param {boolean} locked */
function showSignIn(locked) {
  const appears = locked && signIn.hidden;
  signIn.hidden = !locked;
  render(find("#sign-in .problem", HTMLElement), locked && token() && "The gateway did not accept that token.");
  if (appears) find("#sign-in input", HTMLElement).focus();
}

/** @param {Connection} connection @param {boolean} locked */
function showLiveness({ failure, paused }, locked) {
  const button = find("#live", HTMLElement);
  const [tone, label] = failure ? ["bad", "Offline"] : paused ? ["slow", "Paused"] : ["good", "Live"];
  button.hidden = locked;
  button.dataset.tip = paused ? "Resume live updates (p)" : "The page updates every two seconds. Click to pause (p)";
  render(button, h("span.state", { "data-tone": tone }, label));
}

/** @param {Status} status */
function about(status) {
  const store =
    status.store.kind === "redis"
      ? "Replicas share their queries and queues in Redis, so each shows the same."
      : "There is no Redis: this gateway keeps its queries and queues in its own memory.";
  const obstacle = readOnly(status);
  return [
    h("span.clip.optional", explained(`Replica ${status.replica} runs ${status.version}. ${store}`), status.version),
    h("code.clip.optional", explained(`Point Presto and Trino clients at ${status.client_url}`), status.client_url),
    obstacle && h("span.state.pill", { "data-tone": "none", ...explained(obstacle) }, "Read-only"),
  ];
}

/** @param {Connection} connection */
function notice({ status, heard, failure, paused }) {
  if (failure) {
    const lead = failure.cause === "unreachable" ? "The gateway cannot be reached." : failure.message;
    const age = heard ? `This is how things stood at ${when(heard)}. ` : "";
    return note("bad", lead, age + (paused ? "Resume live updates to try again." : "The page keeps trying."));
  }
  if (status && !status.store.up) {
    return note(
      "bad",
      "Redis is down.",
      "Queries and queues cannot be listed, nor clusters drained, until it is back. The gateway's log has the cause.",
    );
  }
  return status && !status.ready && note("slow", "This replica is starting or shutting down.");
}
