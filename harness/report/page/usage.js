// Instance-hours, and what they cost.

import { nothing, page, table } from "./base.js";
import { resourcesOf } from "./filters.js";

/** By instance type, the most first. @param {Cell[]} cells */
export function usageOf(cells) {
  const reserved = resourcesOf(cells).flatMap(({ held }) => (held ? [held] : []));
  const all = [...cells.flatMap((cell) => Object.entries(cell.hours)), ...reserved];
  const rows = [...Map.groupBy(all, ([type]) => type)].map(([type, parts]) => {
    const sum = (/** @type {keyof Hours} */ kind) => parts.reduce((sum, [, hours]) => sum + hours[kind], 0);
    const [unreserved, held, seated] = [sum("unreserved"), sum("held"), sum("seated")];
    const total = unreserved + Math.max(held, seated);
    return { type, unreserved, held, seated, total, dollars: total * (page.prices[type] ?? 0) };
  });
  return page.target === "aws" ? rows.sort((a, b) => b.total - a.total) : [];
}

/** @param {Cell[]} cells */
export function usageTable(cells) {
  const [rows, isPriced] = [usageOf(cells), Object.keys(page.prices).length > 0];
  if (rows.length === 0) return nothing("These cells started no instances.");
  const headings = ["Type", "Unreserved", "Reserved", "Of those, taken", "In all", isPriced && "Dollars"];
  return table(headings, rows, 10, ({ type, unreserved, held, seated, total, dollars }) => [
    type,
    ...[unreserved, held, seated, total].map((number) => (number > 0 ? number.toFixed(2) : "–")),
    isPriced && (type in page.prices ? `$${dollars.toFixed(2)}` : "no price"),
  ]);
}
