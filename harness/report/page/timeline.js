// Reservations, stacks and cells over time. A canvas draws ten thousand bars where elements would crawl.

import { byId, el, nothing, OUTCOMES, page, span } from "./base.js";
import { openCell } from "./cell.js";
import { resourcesOf } from "./filters.js";

/**
 * @typedef {object} Bar
 * @property {Resource["times"]} times It is pale while it is being created or removed.
 * @property {string} colour The name of a CSS variable.
 * @property {string} words
 * @property {Cell | null} cell
 */

/** The most pixels that one band and one of its lanes take. */
const BAND_HEIGHT = 220;
const LANE_HEIGHT = 12;
/** Seconds between the ticks of the axis. */
const TICKS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 21600, 86400];

/** @param {Cell[]} cells @returns {[string, Bar[]][]} */
function bands(cells) {
  const wanted = resourcesOf(cells);
  /** @param {(resource: Resource) => boolean} belongs @param {string} colour @returns {Bar[]} */
  const resources = (belongs, colour) =>
    wanted.filter(belongs).map(({ name, times, fate, cell }) => ({
      times,
      colour: fate === "left behind" ? "failed" : colour,
      words: `${name}, ${fate}`,
      cell: cell === null ? null : page.cells[cell],
    }));
  /** @param {Cell} cell @returns {Bar[]} */
  const attempts = (cell) =>
    cell.attempts.map(({ from, to, outcome }) => ({
      times: [from, from, to, to],
      colour: outcome,
      words: `${cell.id}, ${outcome}`,
      cell,
    }));
  return [
    ["Cells", cells.flatMap(attempts)],
    ["Their stacks and clusters", resources((r) => !r.held && r.cell !== null, "stack")],
    ["Shared stacks", resources((r) => !r.held && r.cell === null, "stack")],
    ["Reservations", resources((r) => r.held !== null, "accent")],
  ];
}

/** @param {Bar[]} bars */
function legend(bars) {
  const used = new Set(bars.map((bar) => bar.colour));
  /** @type {Record<string, string>} */
  const words = { stack: "stack or cluster", accent: "reservation", failed: "failed, or left behind" };
  const item = (/** @type {string} */ colour, /** @type {string} */ name, opacity = colour === "passed" ? 0.6 : 1) => {
    const swatch = el("i", {});
    Object.assign(swatch.style, { background: `var(--${colour})`, opacity });
    return el("small", {}, swatch, name);
  };
  const items = [...OUTCOMES, "stack", "accent"].filter((colour) => used.has(colour));
  const pale = used.has("stack") && item("stack", "being created or removed", 0.35);
  return el(
    "div",
    "legend",
    items.map((colour) => item(colour, words[colour] ?? colour)),
    pale,
  );
}

/** Each bar goes into the first lane that is free when it starts. @param {Bar[]} bars */
function intoLanes(bars) {
  /** @type {Bar[][]} */
  const lanes = [];
  /** @type {number[]} */
  const ends = [];
  for (const bar of bars.toSorted((a, b) => a.times[0] - b.times[0])) {
    const free = ends.findIndex((end) => end <= bar.times[0]);
    const lane = free < 0 ? lanes.push([]) - 1 : free;
    lanes[lane].push(bar);
    ends[lane] = bar.times[3];
  }
  return lanes;
}

/** @param {Cell[]} cells @param {number} width In pixels. */
export function timeline(cells, width) {
  const filled = bands(cells).filter(([, bars]) => bars.length > 0);
  if (filled.length === 0) return nothing("Nothing was started.");
  // What `clean` removed days later must not squeeze the run into a corner.
  const latest = page.resources.reduce((end, { times }) => Math.max(end, times[3]), page.seconds);
  const seconds = Math.max(Math.min(latest, page.seconds * 1.1), 0.001);
  const tick = TICKS.find((tick) => seconds / tick <= width / 110) ?? seconds / 4;
  const ticks = Array.from({ length: Math.ceil((0.95 * seconds) / tick) }, (_, at) => at * tick);
  const axis = ticks.map((at) => {
    const words = el("small", {}, at === 0 ? "start" : span(at).replace(/ 00.$|\.0/, ""));
    words.style.left = `${(100 * at) / seconds}%`;
    return words;
  });
  const rows = filled.flatMap(([title, bars]) => [el("h3", {}, title), band(title, bars, ticks, seconds, width)]);
  return el("div", "card timeline", el("div", "axis", axis), rows, legend(filled.flatMap(([, bars]) => bars)));
}

/** @param {string} title @param {Bar[]} bars @param {number[]} ticks @param {number} seconds @param {number} width */
function band(title, bars, ticks, seconds, width) {
  const lanes = intoLanes(bars);
  const lane = Math.min(LANE_HEIGHT, BAND_HEIGHT / lanes.length);
  const height = Math.ceil(lane * lanes.length);
  const size = { width: width * devicePixelRatio, height: height * devicePixelRatio };
  const canvas = el("canvas", { ...size, role: "img", ariaLabel: `${title}: ${bars.length}` });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const style = getComputedStyle(document.body);
  const names = [...OUTCOMES, "stack", "accent", "line"];
  const colours = new Map(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  const x = (/** @type {number} */ at) => (at / seconds) * width;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = colours.get("line") ?? "";
  for (const at of ticks) pen.fillRect(x(at), 0, 1, height);
  lanes.forEach((inLane, row) => {
    for (const { times, colour } of inLane) {
      const [asked, ready, removing, gone] = times.map(x);
      const fill = (/** @type {number} */ from, /** @type {number} */ to, /** @type {number} */ alpha) => {
        pen.globalAlpha = alpha;
        pen.fillRect(from, row * lane, Math.max(to - from - 1, 1), lane > 3 ? lane - 1.5 : lane);
      };
      pen.fillStyle = colours.get(colour) ?? "";
      fill(asked, gone, 0.35);
      fill(ready, removing, colour === "passed" ? 0.4 : 1);
    }
  });

  const under = (/** @type {MouseEvent} */ event) => {
    const at = (event.offsetX / canvas.clientWidth) * seconds;
    const row = Math.floor(((event.offsetY / canvas.clientHeight) * height) / lane);
    return lanes[row]?.find(({ times }) => times[0] <= at && at <= times[3]);
  };
  canvas.onmousemove = (event) => {
    const [bar, tip] = [under(event), byId("pointed")];
    tip.textContent = bar ? `${bar.words}, ${span(bar.times[3] - bar.times[0])}` : "";
    const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
    const top =
      event.clientY + 16 + tip.offsetHeight < innerHeight ? event.clientY + 16 : event.clientY - 8 - tip.offsetHeight;
    Object.assign(tip.style, { left: `${Math.max(0, Math.min(event.clientX, room))}px`, top: `${top}px` });
    canvas.style.cursor = bar?.cell ? "pointer" : "";
  };
  canvas.onmouseleave = () => byId("pointed").replaceChildren();
  canvas.onclick = (event) => {
    const cell = under(event)?.cell;
    if (cell) openCell(cell);
  };
  return canvas;
}
