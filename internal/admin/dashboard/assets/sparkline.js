// Draws the small charts.

import { svg } from "./dom.js";

/** @typedef {{ time: number, value: number | null | undefined }} Point */

/**
 * A line over the last `span` milliseconds, from zero up. It has gaps where nothing is known.
 * @param {Point[]} points oldest first @param {number} span @param {number} ceiling the least value at the top
 */
export function sparkline(points, span, ceiling) {
  const end = points.at(-1)?.time ?? 0;
  const top = Math.max(2, ceiling, peak(points));
  /** @type {[x: string, y: string][][]} */
  const runs = [[]];
  for (const { time, value } of points) {
    if (value == null) runs.push([]);
    else runs.at(-1)?.push([(100 - (100 * (end - time)) / span).toFixed(2), (100 - (100 * value) / top).toFixed(1)]);
  }
  const drawn = runs.filter((run) => run.length > 1);
  return svg(
    "svg",
    { class: "sparkline", viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "area", d: drawn.map((run) => `M${run.join("L")}V100H${run[0]?.[0]}Z`).join("") }),
    svg("path", { class: "line", d: drawn.map((run) => `M${run.join("L")}`).join("") }),
  );
}

/** @param {Point[]} points */
export function peak(points) {
  return Math.max(0, ...points.map((point) => point.value ?? 0));
}
