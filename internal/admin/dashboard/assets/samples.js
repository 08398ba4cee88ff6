// Remembers the clusters' figures for the charts. The gateway keeps no history, so this tab does.

import { knownToRun } from "./parts.js";

const key = "gateway.samples.v1";
const longestSpan = 5 * 60_000;
const shortestSpan = 60_000;

/** @typedef {Pick<Cluster, "name" | "running" | "load">} Reading */
/** @type {{ time: number, clusters: Reading[] }[]} */
let samples = JSON.parse(sessionStorage.getItem(key) ?? "[]");

addEventListener("pagehide", () => sessionStorage.setItem(key, JSON.stringify(samples)));

/** @param {Cluster[]} clusters none leaves a gap */
export function addSample(clusters) {
  const time = Date.now();
  samples = samples.filter((sample) => time - sample.time < longestSpan);
  samples.push({ time, clusters: clusters.map(readingOf) });
}

/** @param {Cluster} cluster @returns {Reading} */
export function readingOf(cluster) {
  const { name, running, load } = cluster;
  return { name, running: running && knownToRun(running, cluster), load };
}

/** The time that the charts cover, in milliseconds. It grows as samples arrive. */
export function span() {
  return Math.max(shortestSpan, (samples.at(-1)?.time ?? 0) - (samples[0]?.time ?? 0));
}

/** @param {string} name a cluster's @param {(reading: Reading) => number | undefined} pick */
export function series(name, pick) {
  return samples.map(({ time, clusters }) => {
    const reading = clusters.find((cluster) => cluster.name === name);
    return { time, value: reading && pick(reading) };
  });
}
