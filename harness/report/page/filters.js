// The bar of filters, and the cells and resources that pass them.

import { byId, el, page, text } from "./base.js";
import { choose, chosen } from "./view.js";

/** The key in the address of each dimension. A test's own axis may have any name. */
export const dimensionKeys = page.dimensions.map((name, at) => (at < 5 ? name : `axis.${name}`));

/** What each filter but the search looks at. @type {Map<string, (cell: Cell) => string | null>} */
const facets = new Map();
facets.set("outcome", (cell) => cell.outcome).set("history", (cell) => cell.trend);
for (const [at, key] of dimensionKeys.entries()) facets.set(key, (cell) => cell.values[at]);
facets.set("owner", (cell) => cell.owner);

export const FILTERS = ["search", ...facets.keys()];

/** @param {string} facet */
export function valuesOf(facet) {
  return [...new Set(page.cells.flatMap((cell) => facets.get(facet)?.(cell) ?? []))].sort();
}

/** @param {Cell} cell */
function searchedText(cell) {
  const places = cell.attempts.map((attempt) => attempt.place);
  const fault = cell.fault === null ? "" : text(cell.fault);
  return [cell.id, fault, cell.blame, cell.values, places, cell.owner, cell.ticket].join(" ").toLowerCase();
}

/** @param {string} [ignored] A filter that is left out. */
export function filteredCells(ignored) {
  const words = chosen("search").toLowerCase().split(/\s+/).filter(Boolean);
  const inUse = [...facets].filter(([key]) => key !== ignored && chosen(key));
  return page.cells.filter((cell) => {
    if (!inUse.every(([key, of]) => of(cell) === chosen(key))) return false;
    const all = words.length > 0 ? searchedText(cell) : "";
    return words.every((word) => all.includes(word));
  });
}

/** Their own, and the shared ones that stood where and when one of them ran. @param {Cell[]} cells */
export function resourcesOf(cells) {
  if (cells.length === page.cells.length) return page.resources;
  const [wanted, byRegion] = [new Set(cells), Map.groupBy(cells, (cell) => cell.values[0])];
  return page.resources.filter(({ cell, region, held, times }) => {
    const mayUse = (/** @type {Cell} */ user) =>
      (!held || user.hours[held[0]]?.seated > 0) &&
      user.attempts.some(({ from, to }) => from <= times[3] && times[0] <= to);
    return cell === null ? byRegion.get(region)?.some(mayUse) : wanted.has(page.cells[cell]);
  });
}

export function drawFilters() {
  const select = (/** @type {string} */ name) => {
    const [words, options] = [name.replace("axis.", ""), valuesOf(name).map((value) => new Option(value, value))];
    return options.length > 0
      ? [el("select", { name, ariaLabel: words }, new Option(`any ${words}`, ""), options)]
      : [];
  };
  const reset = () => {
    choose(Object.fromEntries(FILTERS.map((key) => [key, ""])));
    byId("filters").querySelector("input")?.focus();
  };
  byId("filters").append(
    el("input", { type: "search", name: "search", placeholder: "Search cells and failures", ariaLabel: "Search" }),
    ...[...facets.keys()].flatMap(select),
    el("button", { type: "button", id: "reset", onclick: reset }),
  );
  byId("filters").oninput = (event) => {
    const { name, value } = /** @type {HTMLInputElement} */ (event.target);
    choose({ [name]: value });
  };
  byId("filters").onsubmit = (event) => event.preventDefault();
}

/** @param {Cell[]} cells Those that pass. */
export function updateFilters(cells) {
  for (const field of /** @type {NodeListOf<HTMLInputElement>} */ (byId("filters").querySelectorAll("input, select"))) {
    if (field.value !== chosen(field.name)) field.value = chosen(field.name);
  }
  byId("reset").hidden = !FILTERS.some(chosen);
  byId("reset").textContent = `${cells.length} of ${page.cells.length}: show all`;
}
