// The data, and the pieces that every part of the page is built from. Text only ever becomes text nodes.

/** @typedef {Node | string | null | false} Child */

/** @type {Page} */
export const page = JSON.parse(byId("data").textContent);

/** Worst first. @type {Outcome[]} */
export const OUTCOMES = ["failed", "error", "flaky", "quarantined", "running", "skipped", "passed"];
/** Colour alone must not carry the outcome. */
export const GLYPHS = {
  failed: "✕",
  error: "!",
  flaky: "~",
  quarantined: "Q",
  running: "…",
  skipped: "–",
  passed: "✓",
};

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} properties A string is its classes.
 * @param {(Child | Child[])[]} children
 */
export function el(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** @param {TextId} id */
export function text(id) {
  return page.texts[id];
}

/** @param {number} seconds */
export function span(seconds) {
  const two = (/** @type {number} */ part) => String(Math.floor(part) % 60).padStart(2, "0");
  if (seconds < 60) return `${seconds.toFixed(1)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${two(seconds)}s`;
  return `${Math.floor(seconds / 3600)}h ${two(seconds / 60)}m`;
}

/** @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {Cell} cell */
export function rank(cell) {
  return OUTCOMES.indexOf(cell.outcome);
}

/** A test's name without its suite and file. @param {Cell} cell */
export function shortName(cell) {
  return text(cell.test).replace(/^.*?::|^[^/]*\//, "");
}

/** What tells a cell from the others of its test. @param {Cell} cell */
export function label(cell) {
  return cell.id.slice(text(cell.test).length).replace(/^\[|(-None)?\]$/g, "");
}

/** The first line of what went wrong. @param {Cell} cell */
export function why(cell) {
  return cell.fault === null ? "" : text(cell.fault).split("\n", 1)[0];
}

/** @param {Outcome} outcome */
export function mark(outcome) {
  return el("span", { className: `mark ${outcome}`, title: outcome }, GLYPHS[outcome]);
}

/** @param {Cell} cell */
export function trendTag(cell) {
  const since = cell.since ? ` since ${cell.since.slice(0, 10)}` : "";
  return cell.trend && el("span", `tag ${cell.trend}`, cell.trend + since);
}

/** @param {string} line */
export function command(line) {
  const code = el("code", {}, line);
  const copy = el("button", { type: "button", ariaLive: "polite" }, "Copy");
  copy.onclick = async () => {
    getSelection()?.selectAllChildren(code);
    // A page that is served over plain HTTP has no clipboard, but can still copy its selection.
    const written = await navigator.clipboard?.writeText(line).then(
      () => true,
      () => false,
    );
    copy.textContent = written || document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
    setTimeout(() => copy.replaceChildren("Copy"), 2000);
  };
  return el("div", "command", code, copy);
}

/**
 * Fills `list` a page at a time, so that the size of a run does not slow the page. Returns the button for more.
 * @template Item
 * @param {HTMLElement} list
 * @param {Item[]} items
 * @param {number} first How many to show at first.
 * @param {(item: Item) => Node} draw
 */
export function paged(list, items, first, draw) {
  let shown = 0;
  const more = el("button", { type: "button", className: "more" });
  const show = (/** @type {number} */ number) => {
    list.append(...items.slice(shown, shown + number).map(draw));
    shown += number;
    more.hidden = shown >= items.length;
    more.textContent = `${(items.length - shown).toLocaleString("en")} more`;
  };
  more.onclick = () => {
    const last = list.lastElementChild;
    show(200);
    const next = /** @type {HTMLElement} */ (last?.nextElementSibling);
    const target = /** @type {HTMLElement | null} */ (next.querySelector("a, button, summary"));
    (target ?? Object.assign(next, { tabIndex: -1 })).focus();
  };
  show(first);
  return more;
}

/**
 * @template Item
 * @param {Child[]} headings
 * @param {Item[]} items
 * @param {number} first
 * @param {(item: Item) => (Child | Child[])[]} columns
 */
export function table(headings, items, first, columns) {
  const row = (/** @type {"th" | "td"} */ tag, /** @type {(Child | Child[])[]} */ contents) =>
    el("tr", {}, ...contents.map((content) => el(tag, {}, content)));
  const body = el("tbody", {});
  const more = paged(body, items, first, (item) => row("td", columns(item)));
  return el("div", "card scroll", el("table", {}, el("thead", {}, row("th", headings)), body), more);
}

/** @param {string} words */
export function nothing(words) {
  return el("p", "card nothing", words);
}
