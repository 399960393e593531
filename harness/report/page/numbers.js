// The metrics of cells, each plotted over the runs.

import { el, page, table } from "./base.js";

/** @import { Child } from "./base.js" */

const PLOT = { width: 220, height: 40, margin: 5 };

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {number} number @param {string} unit */
function amount(number, unit) {
  return `${Number(number.toPrecision(6))} ${unit}`.trim();
}

/** The dashed line is the baseline. @param {Cell} cell @param {Metric} metric */
function plot(cell, { now, past }) {
  /** @type {Metric["past"]} */
  const points = [...past, [page.started, now.value, ["passed", "flaky"].includes(cell.outcome)]];
  const values = [...points.map(([, value]) => value), now.baseline ?? now.value];
  const [low, high, { width, height, margin }] = [Math.min(...values), Math.max(...values), PLOT];
  const x = (/** @type {number} */ at) =>
    width - margin - ((points.length - 1 - at) * (width - 2 * margin)) / Math.max(points.length - 1, 9);
  const y = (/** @type {number} */ value) =>
    margin + (high > low ? (high - value) / (high - low) : 0.5) * (height - 2 * margin);
  const dots = points.map(([started, value, passed], at) => {
    const title = svg("title", {}, `${started.slice(0, 10)}: ${amount(value, now.unit)}`);
    return svg("circle", { cx: x(at), cy: y(value), r: 3, class: passed ? "passed" : "failed" }, title);
  });
  const line = svg("polyline", { points: points.map(([, value], at) => `${x(at)},${y(value)}`).join(" ") });
  const level =
    now.baseline === null ? [] : [svg("line", { x1: 0, x2: width, y1: y(now.baseline), y2: y(now.baseline) })];
  const about = `${now.name} over ${points.length} runs, from ${amount(low, now.unit)} to ${amount(high, now.unit)}`;
  return svg("svg", { width, height, role: "img", "aria-label": about }, ...level, line, ...dots);
}

/** @param {Cell[]} cells @param {(cell: Cell) => Child} name What stands before a metric's own name. */
export function metricTable(cells, name) {
  const rows = cells.flatMap((cell) => cell.metrics.map((metric) => ({ cell, metric })));
  return table(["Metric", "Value", "Baseline", "Limit", "Over the runs"], rows, 20, ({ cell, metric }) => {
    const { value, unit, baseline, limit, tolerance, better } = metric.now;
    const level = baseline === null ? "no baseline" : amount(baseline, unit);
    return [
      [name(cell), el("b", {}, metric.now.name), better && el("small", {}, ` ${better} is better`)],
      amount(value, unit),
      tolerance === null || baseline === null ? level : `${level} ± ${tolerance}%`,
      limit !== null && amount(limit, unit),
      plot(cell, metric),
    ];
  });
}
