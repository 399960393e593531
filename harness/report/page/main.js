// The verdict, and the drawing of the page.

import { byId, command, count, el, nothing, OUTCOMES, page, paged, span } from "./base.js";
import { cellLink, cellList, showAddressedCell } from "./cell.js";
import { dimensionKeys, drawFilters, FILTERS, filteredCells, updateFilters, valuesOf } from "./filters.js";
import { groupList } from "./groups.js";
import { matrix } from "./matrix.js";
import { metricTable } from "./numbers.js";
import { timeline } from "./timeline.js";
import { usageOf, usageTable } from "./usage.js";
import { choose, chosen, watch } from "./view.js";

const axes = dimensionKeys.filter((key) => key !== "feature" && valuesOf(key).length > 0);
const usualAxis =
  ["os", ...dimensionKeys.slice(5), "region", "instance"].find((key) => valuesOf(key).length > 1) ?? axes[0];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function isDark() {
  return chosen("theme") ? chosen("theme") === "dark" : prefersDark.matches;
}

function drawHead() {
  const started = `${page.started.slice(0, 16).replace("T", " ")} UTC`;
  const facts = [page.name, ...page.suites, started, count(page.cells.length, "cell"), span(page.seconds)];
  const compared = page.earlier_runs
    ? `Compared with ${count(page.earlier_runs, "earlier run")} on this target.`
    : "There is no earlier run on this target to compare with.";
  const title = el("h1", page.exit === 0 ? "passed" : "failed", page.verdict);
  const tags = [el("span", "tag shared", `${page.target} target`), el("span", "tag", `exit ${page.exit}`)];
  const onclick = () => choose({ theme: isDark() ? "light" : "dark" });
  document.title = `${page.verdict}: shakedown ${page.name}`;
  byId("head").append(
    el("div", "verdict", title, tags, el("button", { id: "theme", onclick }, "Light / dark")),
    el("p", {}, `shakedown ${facts.join(" · ")}`),
    el("div", { id: "tiles", className: "tiles" }),
    el("p", {}, [...page.caveats, compared].join(" ")),
  );
}

/** A tile counts the cells that pass the other filters, and a click adds its own or takes it back. @param {Cell[]} cells */
function tiles(cells) {
  /** @param {"outcome" | "history"} facet @param {string[]} values */
  const row = (facet, values) => {
    const counted = Map.groupBy(filteredCells(facet), (cell) =>
      String(facet === "outcome" ? cell.outcome : cell.trend),
    );
    return values.map((value) => {
      const [number, isOn] = [counted.get(value)?.length ?? 0, chosen(facet) === value];
      const onclick = () => choose({ [facet]: isOn ? "" : value });
      const properties = { id: `tile-${value}`, className: `tile ${value}`, ariaPressed: String(isOn), onclick };
      const words = value === "error" ? "in error" : value;
      return el(
        "button",
        { ...properties, disabled: !number && !isOn },
        el("b", {}, number.toLocaleString("en")),
        words,
      );
    });
  };
  const isShown = (/** @type {Outcome} */ outcome) =>
    !["quarantined", "running"].includes(outcome) || page.cells.some((cell) => cell.outcome === outcome);
  const usage = usageOf(cells);
  const sum = (/** @type {"total" | "dollars"} */ key) => usage.reduce((sum, type) => sum + type[key], 0);
  const figure = (/** @type {string} */ number, /** @type {string} */ words) =>
    el("div", "tile", el("b", {}, number), words);
  return [
    ...row("outcome", OUTCOMES.filter(isShown)),
    ...row("history", page.earlier_runs ? ["new", "known", "fixed"] : []),
    ...(page.target === "aws" ? [figure(sum("total").toFixed(sum("total") < 100 ? 1 : 0), "instance-hours")] : []),
    ...(usage.some(({ type }) => type in page.prices) ? [figure(`$${sum("dollars").toFixed(2)}`, "at most")] : []),
  ];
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
  alert("failed", "Expired", page.expired, []);
  alert("error", "Incomplete", page.gaps, []);
  alert("skipped", "Kept", kept, page.leaks.length > 0 ? [] : page.clean);
  alert("skipped", "Notes", page.notes, []);
}

/** Draws each part that depends on one of these choices. @param {(keys: string[]) => boolean} hasChanged */
function draw(hasChanged) {
  const [cells, focused] = [filteredCells(), document.activeElement];
  const axis = axes.includes(chosen("axis")) ? chosen("axis") : usualAxis;
  const unlessEmpty = (/** @type {() => Node} */ part) => [cells.length > 0 ? part() : nothing("No cell matches.")];
  const axisButton = (/** @type {string} */ key) => {
    const properties = { id: `by-${key}`, ariaPressed: String(key === axis), onclick: () => choose({ axis: key }) };
    return el("button", properties, key.replace("axis.", ""));
  };
  document.documentElement.classList.toggle("dark", isDark());
  updateFilters(cells);
  /** Each with the choices that it depends on, besides the filters. @type {[string, string[], () => Node[]][]} */
  const parts = [
    ["tiles", [], () => tiles(cells)],
    ["groups", [], () => unlessEmpty(() => groupList(cells))],
    ["axes", ["axis"], () => axes.map(axisButton)],
    ["matrix", ["axis"], () => unlessEmpty(() => matrix(cells, dimensionKeys.indexOf(axis)))],
    ["metrics", [], () => unlessEmpty(() => metricTable(cells, cellLink))],
    ["timeline", ["theme", "width"], () => [timeline(cells, byId("timeline").clientWidth)]],
    ["cells", ["sort"], () => unlessEmpty(() => cellList(cells))],
    ["usage", [], () => [usageTable(cells)]],
  ];
  for (const [id, keys, content] of parts)
    if (hasChanged([...FILTERS, ...keys])) byId(id).replaceChildren(...content());
  // A control that was drawn anew has the id that it had.
  if (focused && !focused.isConnected) (byId(focused.id) ?? byId("reset")).focus();
  if (hasChanged(["cell"])) showAddressedCell();
}

drawHead();
drawAlerts();
drawFilters();
byId("numbers").hidden = !page.cells.some((cell) => cell.metrics.length > 0);
draw(() => true);
watch((changed) => draw((keys) => keys.some((key) => changed.has(key))));
prefersDark.onchange = () => draw((keys) => keys.includes("theme"));
addEventListener("resize", () => draw((keys) => keys.includes("width")));
// So that nothing which gets the focus is scrolled under the bar.
new ResizeObserver(() => {
  document.documentElement.style.scrollPaddingTop = `${byId("filters").offsetHeight + 8}px`;
}).observe(byId("filters"));
