// What surrounds the sections: the top bar, the notices and the sign-in form.

import { token } from "./api.js";
import { connection, staleNote } from "./connection.js";
import { find, h, render } from "./dom.js";
import { note, readOnly } from "./parts.js";
import { explained } from "./tooltip.js";

const main = find("main", HTMLElement);
const signIn = find("#sign-in", HTMLFormElement);

export function showFrame() {
  const { status, failure, late } = connection;
  const locked = failure?.cause === "unauthorized";
  main.hidden = !status;
  document.body.classList.toggle("stale", !!failure || late);
  find("#open-route", HTMLElement).hidden = !status;
  find("#sign-out", HTMLElement).hidden = !status?.token_required;
  showSignIn(locked);
  showLiveness(locked);
  render(find("#about", HTMLElement), ...(status ? about(status) : []));
  const warnings = (status?.store.warnings ?? []).map((warning) => note("slow", "Needs attention:", warning));
  const alarm = !locked && (staleNote() || (status && trouble(status)));
  render(find("#notices", HTMLElement), alarm && h("div.alarm", {}, alarm), ...warnings);
}

/** @param {boolean} locked */
function showSignIn(locked) {
  const appears = locked && signIn.hidden;
  signIn.hidden = !locked;
  render(find("#sign-in .problem", HTMLElement), locked && token() && "The gateway did not accept that token.");
  if (appears) find("#sign-in input", HTMLElement).focus();
}

/** @param {boolean} locked */
function showLiveness(locked) {
  const button = find("#live", HTMLElement);
  const [tone, label] = liveness();
  button.hidden = locked;
  button.dataset.tip = connection.paused
    ? "Resume live updates (p)"
    : "The page updates every two seconds. Click to pause (p)";
  render(button, h("span.state", { "data-tone": tone }, label));
}

function liveness() {
  if (connection.failure) return ["bad", "Offline"];
  if (connection.late) return ["bad", "No answer"];
  if (connection.paused) return ["slow", "Paused"];
  return connection.heard ? ["good", "Live"] : ["none", "Connecting"];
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

/** @param {Status} status */
function trouble({ store, ready }) {
  if (store.up) return !ready && note("slow", "This replica is starting or shutting down.");
  return note(
    "bad",
    "Redis is down.",
    "Queries and queues cannot be listed, nor clusters drained, until it is back. The gateway's log has the cause.",
  );
}
