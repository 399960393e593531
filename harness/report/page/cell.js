// The list of cells, and the dialog with all that is known about one. Its address ends in `#cell-NUMBER`.

import { byId, command, el, label, mark, page, rank, shortName, span, table, text, trendTag, why } from "./base.js";
import { metricTable } from "./numbers.js";
import { choose, chosen } from "./view.js";

const cellNumbers = new Map(page.cells.map((cell, index) => [cell, index + 1]));

/** @param {Cell} cell */
export function openCell(cell) {
  choose({ cell: String(cellNumbers.get(cell)) });
}

/** The properties of a link to a cell. A plain click keeps the filters. @param {Cell} cell */
export function linkTo(cell) {
  const onclick = (/** @type {MouseEvent} */ event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openCell(cell);
  };
  return { href: `#cell-${cellNumbers.get(cell)}`, title: cell.id, onclick };
}

/** @param {Cell} cell */
export function cellLink(cell) {
  return el("a", { className: "cell", ...linkTo(cell) }, shortName(cell), " ", el("small", {}, label(cell)));
}

/** @param {Cell} cell */
function cellSeconds(cell) {
  return cell.attempts.reduce((sum, attempt) => sum + attempt.to - attempt.from, 0);
}

/** @param {Cell[]} cells */
export function cellList(cells) {
  const byTime = chosen("sort") === "time";
  const sorted = cells.toSorted((a, b) => (byTime ? cellSeconds(b) - cellSeconds(a) : rank(a) - rank(b)));
  const onclick = () => choose({ sort: byTime ? "" : "time" });
  const properties = { id: "by-time", className: "link", ariaPressed: String(byTime), title: "Longest first", onclick };
  return table(
    ["Cell", "Why", "History", el("button", properties, byTime ? "Time ↓" : "Time ↕")],
    sorted,
    25,
    (cell) => [
      [mark(cell.outcome), cellLink(cell)],
      el("span", "why", why(cell)),
      trendTag(cell),
      cell.attempts.length > 0 && span(cellSeconds(cell)),
    ],
  );
}

/** @param {Attempt} attempt @param {string} path From the attempt's folder. @param {string} words */
function fileLink(attempt, path, words) {
  const href = `./${attempt.folder}/${path}`.split("/").map(encodeURIComponent).join("/");
  return el("a", { href }, words);
}

/**
 * The journal has an enclosing step after those inside it; a reader expects it before them.
 * @param {Step[]} steps
 */
function inReadingOrder(steps) {
  /** @type {Step[][]} */
  const blocks = [];
  for (const step of steps) {
    const inside = blocks.splice(blocks.findLastIndex(([[, , depth]]) => depth <= step[2]) + 1);
    blocks.push([step, ...inside.flat()]);
  }
  return blocks.flat();
}

/** @param {Cell} cell @param {Attempt} attempt @param {number} index */
function attemptSection(cell, attempt, index) {
  const steps = table(["Step", "Where", "Time", "Output"], inReadingOrder(attempt.steps), 200, (step) => {
    const [name, location, depth, status, millis, tries, log] = step;
    const time = span(millis / 1000) + (tries > 1 ? `, ${tries} tries` : "");
    return [
      ["\u2003".repeat(depth), mark(status), text(name)],
      el("small", {}, text(location)),
      status === "skipped" ? "skipped" : time,
      log !== null && fileLink(attempt, text(log), "log"),
    ];
  });
  steps.classList.add("steps");
  const about = el("small", {}, `${attempt.outcome} in ${attempt.place}, ${span(attempt.to - attempt.from)}`);
  const links = [fileLink(attempt, "cell.log", "cell.log"), fileLink(attempt, "", "all files")];
  const { fault, tail } = attempt;
  return el(
    "section",
    {},
    el("h3", {}, `Attempt ${index + 1}`, about, links),
    fault !== null && fault !== cell.fault && el("pre", {}, text(fault)),
    attempt.steps.length > 0 && steps,
    tail && [el("h3", {}, "The end of", fileLink(attempt, text(tail[1]), text(tail[1]))), el("pre", "tail", tail[0])],
  );
}

export function showAddressedCell() {
  const dialog = /** @type {HTMLDialogElement} */ (byId("cell"));
  const cell = page.cells[Number(chosen("cell")) - 1];
  if (!cell) return dialog.close();
  const close = el("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const values = cell.values.map((value, at) => value && el("span", "tag", `${page.dimensions[at]} ${value}`));
  const facts = [
    cell.blame && `whose fault: ${cell.blame[0]} (${cell.blame[1]})`,
    cell.is_partial && "partial",
    cell.ticket,
    cell.owner && `owner ${cell.owner}`,
  ].map((fact) => fact && el("span", "tag shared", fact));
  const content = el(
    "div",
    {},
    el("h2", {}, el("span", {}, cell.id), close),
    el("p", "tags", el("span", `tag solid ${cell.outcome}`, cell.outcome), trendTag(cell), facts, values),
    cell.fault !== null && el("pre", `fault ${cell.outcome}`, text(cell.fault)),
    cell.commands.map(command),
    cell.metrics.length > 0 && metricTable([cell], () => null),
    cell.notes.map((note) => el("pre", {}, `note: ${note}`)),
    cell.attempts.map((attempt, index) => attemptSection(cell, attempt, index)),
  );
  dialog.replaceChildren(content);
  dialog.onclose = () => dialog.open || choose({ cell: "" });
  if (!dialog.open) dialog.showModal();
  for (const tail of dialog.querySelectorAll(".tail")) tail.scrollTop = tail.scrollHeight;
}
