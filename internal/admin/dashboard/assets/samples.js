// Remembers the clusters' figures for the charts. The gateway supplies those that this tab did not see.

import { knownToRun } from "./parts.js";

const longestSpan = 5 * 60_000;
const shortestSpan = 60_000;
const longestStep = 15_000;

/** @type {{ time: number, clusters: Reading[] }[]} */
let samples = [];

/** Reports whether the page has missed a stretch up to now. */
export function lacksSamples() {
  const last = samples.at(-1);
  return !last?.clusters.length || Date.now() - last.time > longestStep;
}

/** Takes the gateway's samples for the time that they cover. @param {Sample[]} theirs */
export function adoptSamples(theirs) {
  const now = Date.now();
  const adopted = theirs.map(({ age_ms: age, clusters }) => ({ time: now - age, clusters }));
  samples = [...samples.filter(({ time }) => time < (adopted[0]?.time ?? now)), ...adopted];
}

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
  return samples.flatMap(({ time, clusters }, i) => {
    const reading = clusters.find((cluster) => cluster.name === name);
    const point = { time, value: reading && pick(reading) };
    const followsGap = time - (samples[i - 1]?.time ?? time) > longestStep;
    return followsGap ? [{ time, value: undefined }, point] : [point];
  });
}
