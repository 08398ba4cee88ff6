// The small pieces that several sections show.

import { h } from "./dom.js";
import { capitalized } from "./format.js";
import { explained } from "./tooltip.js";

/** @import { Child } from "./dom.js" */
/** @import { Failure } from "./api.js" */
/** @typedef {"good" | "busy" | "slow" | "bad" | "other" | "none"} Tone */

/** A query's states and outcomes. @satisfies {Record<string, [Tone, string]>} */
export const queryStates = {
  queued: ["slow", "It waits in the gateway for a slot."],
  starting: ["busy", "It has a slot, and starts at its client's next poll."],
  running: ["busy", "It is on its coordinator, perhaps in the queue there."],
  finished: ["good", "It ran to its end."],
  failed: ["bad", "It ended with an error."],
  rejected: ["other", "The gateway refused it, and it never ran."],
  killed: ["bad", "An operator stopped it."],
  canceled: ["none", "Its client canceled it."],
  disconnected: ["none", "Its client closed the connection and did not come back, so the gateway canceled it."],
  abandoned: ["none", "Its client stopped polling, so it was canceled."],
  unknown: ["slow", "Its coordinator could not say how it ended. A write may have committed."],
};

/** @param {Query} query @returns {{ label: string, tone: Tone, meaning: string }} */
export function stateOf(query) {
  if (query.stopping) return { label: "Stopping", tone: "slow", meaning: "Its coordinator is being asked to stop it." };
  const name = query.state === "ended" ? (query.outcome ?? "unknown") : query.state;
  const [tone, meaning] = queryStates[name];
  return { label: capitalized(name), tone, meaning };
}

/** @param {Query} query */
export function runTime(query) {
  return query.query_id && query.state !== "starting" ? Math.max(0, query.elapsed_ms - query.queued_ms) : undefined;
}

export const waitedMeaning =
  "Time in the gateway's queue. Once a query has ended, this includes its coordinator's queue.";
export const ranMeaning = "Time since it arrived, less its wait. It includes the time its client took to fetch rows.";

/** @param {string} label @param {string} value @param {string} meaning @param {{ unit?: string, chart?: Node, tone?: Tone }} [more] */
export function figure(label, value, meaning, { unit, chart, tone } = {}) {
  return h(
    "div.figure",
    { role: "group", "data-tone": tone, ...explained(meaning) },
    h("span.label.clip", {}, label),
    h("span.value", {}, value, unit && h("small", {}, ` ${unit}`)),
    chart,
  );
}

/** A list of names and values, without those that have no value. @param {[name: string, value: Child, meaning?: string][]} rows */
export function facts(rows) {
  const items = rows.flatMap(([name, value, meaning]) =>
    value
      ? [
          h("dt", { "data-key": name, ...(meaning ? explained(meaning) : {}) }, name),
          h("dd", { "data-key": name }, value),
        ]
      : [],
  );
  return h("dl.facts", {}, ...items);
}

/** @param {string} title @param {...Child} content */
export function section(title, ...content) {
  return h("section", { "data-key": title }, h("h3", {}, title), ...content);
}

/** @param {Tone} tone @param {string} lead @param {string} [text] */
export function note(tone, lead, text = "") {
  return h("p.note", { "data-tone": tone }, h("strong", {}, lead), " ", text);
}

/** @param {string} title @param {...Child} advice */
export function empty(title, ...advice) {
  return h("div.empty", {}, h("strong", {}, title), ...advice.map((line) => line && h("p", {}, line)));
}

/** @param {string} what @param {Failure} failure */
export function unavailable(what, failure) {
  const advice = failure.cause === "store_unavailable" ? "They will show again when Redis is back." : failure.message;
  return empty(`Cannot show ${what}`, advice);
}

/** Attributes for a button that changes something, given any reason why it cannot. @param {string | false} obstacle */
export function unless(obstacle) {
  return obstacle ? { "aria-disabled": "true", ...explained(obstacle) } : {};
}

/** @param {Status} status */
export function readOnly(status) {
  return !status.can_change && "This token is read-only. Sign in with admin.token to make changes.";
}
