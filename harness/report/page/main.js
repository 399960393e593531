// The verdict, the filters, and the drawing of the page.

import { byId, command, count, el, nothing, OUTCOMES, page, paged, span, table, text } from "./base.js";
import { cellList, showAddressedCell } from "./cell.js";
import { groupList } from "./groups.js";
import { matrix } from "./matrix.js";
import { timeline } from "./timeline.js";

const filterForm = /** @type {HTMLFormElement} */ (byId("filters"));
const usage = Object.entries(page.usage).sort(([, a], [, b]) => b[1] - a[1]);
/** What each filter but the search looks at. @type {Map<string, (cell: Cell) => string | null>} */
const facets = new Map();
facets.set("outcome", (cell) => cell.outcome).set("history", (cell) => cell.trend);
for (const [at, name] of page.dimensions.entries()) facets.set(name, (cell) => cell.values[at]);

/** @param {string} facet */
function valuesOf(facet) {
  return [...new Set(page.cells.flatMap((cell) => facets.get(facet)?.(cell) ?? []))].sort();
}

const axes = page.dimensions.filter((name) => name !== "feature" && valuesOf(name).length > 0);
let axis = ["os", "region", "instance"].find((name) => valuesOf(name).length > 1) ?? axes[0];

/** Replaces all filters. @param {Record<string, string>} filters */
function setFilters(filters) {
  for (const field of filterForm.querySelectorAll("input, select")) {
    if (field instanceof HTMLInputElement || field instanceof HTMLSelectElement)
      field.value = filters[field.name] ?? "";
  }
  draw();
}

function filteredCells() {
  const filters = new FormData(filterForm);
  const words = String(filters.get("search")).toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = [...facets].map(([name, of]) => ({ of, value: filters.get(name) })).filter(({ value }) => value);
  return page.cells.filter((cell) => {
    if (!chosen.every(({ of, value }) => of(cell) === value)) return false;
    const all = words.length > 0 ? `${cell.id} ${cell.fault === null ? "" : text(cell.fault)}`.toLowerCase() : "";
    return words.every((word) => all.includes(word));
  });
}

function drawHead() {
  /** @param {string} facet @param {string} value @param {string} words */
  const tile = (facet, value, words) => {
    const number = page.cells.filter((cell) => facets.get(facet)?.(cell) === value).length;
    const properties = { className: `tile ${value}`, disabled: !number, onclick: () => setFilters({ [facet]: value }) };
    return el("button", properties, el("b", {}, number.toLocaleString("en")), words);
  };
  const hours = usage.reduce((sum, [, [, total]]) => sum + total, 0);
  const started = `${page.started.slice(0, 16).replace("T", " ")} UTC`;
  const facts = [page.name, ...page.suites, started, count(page.cells.length, "cell"), span(page.seconds)];
  const compared = page.earlier_runs
    ? `Compared with ${count(page.earlier_runs, "earlier run")} on this target.`
    : "There is no earlier run on this target to compare with.";
  const title = el("h1", page.exit === 0 ? "passed" : "failed", page.verdict);
  const tags = [el("span", "tag shared", `${page.target} target`), el("span", "tag", `exit ${page.exit}`)];
  const theme = el("button", { id: "theme", onclick: switchTheme }, "Light / dark");
  const tiles = [
    ...OUTCOMES.map((outcome) => tile("outcome", outcome, outcome === "error" ? "in error" : outcome)),
    ...(page.earlier_runs ? ["new", "known", "fixed"].map((trend) => tile("history", trend, trend)) : []),
    page.target === "aws" && el("div", "tile", el("b", {}, hours.toFixed(hours < 100 ? 1 : 0)), "instance-hours"),
  ];
  document.title = `${page.verdict}: shakedown ${page.name}`;
  byId("head").append(
    el("div", "verdict", title, tags, theme),
    el("p", {}, `shakedown ${facts.join(" · ")}`),
    el("div", "tiles", tiles),
    el("p", {}, [...page.caveats, compared].join(" ")),
  );
}

function drawAlerts() {
  /** @param {string} kind @param {string} title @param {string[]} lines @param {string[]} commands */
  const alert = (kind, title, lines, commands) => {
    if (lines.length + commands.length === 0) return;
    const list = el("ul", {});
    const more = paged(list, lines, 5, (line) => el("li", {}, line));
    byId("alerts").append(el("div", `card alert ${kind}`, el("h3", {}, title), list, more, commands.map(command)));
  };
  const kept = page.resources.filter(({ fate }) => fate === "kept").map(({ name }) => name);
  alert("failed", "Left behind", page.leaks, page.leaks.length > 0 ? page.clean : []);
  alert("error", "Incomplete", page.gaps, []);
  alert("skipped", "Kept", kept, page.leaks.length > 0 ? [] : page.clean);
  alert("skipped", "Notes", page.notes, []);
}

function drawFilters() {
  const select = (/** @type {string} */ name) => {
    const options = valuesOf(name).map((value) => new Option(value, value));
    return options.length > 0 ? [el("select", { name, ariaLabel: name }, new Option(`any ${name}`, ""), options)] : [];
  };
  filterForm.append(
    el("input", { type: "search", name: "search", placeholder: "Search cells and failures", ariaLabel: "Search" }),
    ...[...facets.keys()].flatMap(select),
    el("button", { type: "button", id: "reset", onclick: () => setFilters({}) }),
  );
  filterForm.oninput = draw;
  filterForm.onsubmit = (event) => event.preventDefault();
}

function drawUsage() {
  const headings = ["Type", "Unreserved", "Reserved", "Of those, taken", "In all"];
  const hours = table(headings, usage, 10, ([type, [{ unreserved, held, seated }, total]]) => [
    type,
    ...[unreserved, held, seated, total].map((number) => (number > 0 ? number.toFixed(2) : "–")),
  ]);
  byId("usage").append(page.target === "aws" && usage.length > 0 ? hours : nothing("This run started no instances."));
}

function draw() {
  const cells = filteredCells();
  const unlessEmpty = (/** @type {() => Node} */ part) => (cells.length > 0 ? part() : nothing("No cell matches."));
  const choice = (/** @type {string} */ name) => {
    const choose = () => {
      axis = name;
      draw();
    };
    return el("button", { ariaPressed: String(name === axis), onclick: choose }, name);
  };
  byId("reset").hidden = cells.length === page.cells.length;
  byId("reset").textContent = `${cells.length} of ${page.cells.length}: show all`;
  byId("axes").replaceChildren(...axes.map(choice));
  byId("groups").replaceChildren(unlessEmpty(() => groupList(cells)));
  byId("matrix").replaceChildren(unlessEmpty(() => matrix(cells, page.dimensions.indexOf(axis), setFilters)));
  byId("cells").replaceChildren(unlessEmpty(() => cellList(cells)));
  drawTimeline();
}

function drawTimeline() {
  const place = byId("timeline");
  place.replaceChildren(timeline(filteredCells(), place.clientWidth));
}

function switchTheme() {
  document.documentElement.classList.toggle("dark");
  drawTimeline();
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
document.documentElement.classList.toggle("dark", prefersDark.matches);
prefersDark.onchange = () => {
  if (prefersDark.matches !== document.documentElement.classList.contains("dark")) switchTheme();
};
addEventListener("resize", drawTimeline);
addEventListener("hashchange", showAddressedCell);
drawHead();
drawAlerts();
drawFilters();
drawUsage();
draw();
showAddressedCell();
